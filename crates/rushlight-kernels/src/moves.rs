//! The routines with which compiled code moves a structure.
//!
//! Lowering moves many, and the compiler's own routines take five times as long. These are weak, so they give
//! way to any that the application defines.
#![allow(unsafe_code)]

core::arch::global_asm!(
    ".pushsection .text.__aeabi_memcpy4, \"ax\", %progbits",
    ".weak __aeabi_memcpy4, __aeabi_memcpy8",
    ".thumb_func",
    "__aeabi_memcpy8:",
    ".thumb_func",
    "__aeabi_memcpy4:",
    "push {{r4, lr}}",
    "subs r2, #16",
    "blo 2f",
    "1: ldm r1!, {{r3, r4, r12, lr}}",
    "stm r0!, {{r3, r4, r12, lr}}",
    "subs r2, #16",
    "bhs 1b",
    // Each shift puts two bits of the count in the carry and the sign.
    "2: lsls r3, r2, #29",
    "itt cs",
    "ldmcs r1!, {{r3, r4}}",
    "stmcs r0!, {{r3, r4}}",
    "itt mi",
    "ldrmi r3, [r1], #4",
    "strmi r3, [r0], #4",
    "lsls r2, r2, #31",
    "itt cs",
    "ldrhcs r3, [r1], #2",
    "strhcs r3, [r0], #2",
    "itt mi",
    "ldrbmi r3, [r1]",
    "strbmi r3, [r0]",
    "pop {{r4, pc}}",
    ".size __aeabi_memcpy4, . - __aeabi_memcpy4",
    ".popsection",
);
