/* All but the vectors lies in the board's large memory, so that models fit which no microcontroller holds. */
MEMORY {
    FLASH (rx) : ORIGIN = flash_start, LENGTH = 1K
    LARGE (rwx) : ORIGIN = shared_memory, LENGTH = 16M
}

ENTRY(reset)

SECTIONS {
    .vectors : { KEEP(*(.vectors)) } > FLASH
    .text : { *(.text .text.* .rodata .rodata.*) } > LARGE
    .data : {
        data_start = .;
        data_image = .;
        *(.data .data.*)
        data_end = .;
    } > LARGE
    .bss (NOLOAD) : {
        *(.bss .bss.* COMMON)
        . = ALIGN(8);
        ram_end = .;
        ram_start = .;
        . += 32K;
        stack_top = .;
    } > LARGE
    /DISCARD/ : { *(.ARM.exidx*) }
}
