# The reference ends in the converter's.
file(GLOB sources CONFIGURE_DEPENDS *.c)
lanewise_add_criterion_test(preproc ${sources} ../convert/reference_value.c)
