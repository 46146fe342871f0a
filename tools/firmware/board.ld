/* Every board has at least 512 KiB of each. The firmware must make do with half of the RAM. The link's options
 * define flash_start and ram_start, as boards.txt gives them. */
MEMORY {
    FLASH (rx) : ORIGIN = flash_start, LENGTH = 512K
    RAM (rw) : ORIGIN = ram_start, LENGTH = 256K
}

ENTRY(reset)

SECTIONS {
    .text : {
        KEEP(*(.vectors))
        *(.text .text.* .rodata .rodata.*)
        . = ALIGN(4);
    } > FLASH
    flash_end = ORIGIN(FLASH) + LENGTH(FLASH);

    /* First, so that an overflow leaves the RAM and faults. */
    .stack (NOLOAD) : {
        . += 8K;
        stack_top = .;
    } > RAM

    .data : {
        data_start = .;
        *(.data .data.*)
        data_end = .;
    } > RAM AT > FLASH
    data_image = LOADADDR(.data);

    .bss (NOLOAD) : {
        *(.bss .bss.* COMMON)
        . = ALIGN(1024);
        ram_end = .;
    } > RAM

    /DISCARD/ : { *(.ARM.exidx*) }
}
