from ._error import Error as Error
