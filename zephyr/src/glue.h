/* What the module's Rust code calls in C. */

#ifndef RUSHLIGHT_GLUE_H
#define RUSHLIGHT_GLUE_H

#include <stddef.h>
#include <stdint.h>

#include <zephyr/toolchain.h>

/* The baked model's arena the first time, and NULL after that. */
uint8_t *rushlight_glue_take_arena(void);

/*
 * The arena of the named model at `index` the first time, and NULL after that. If they share one,
 * each gets that, and may use it only while it holds the lock.
 */
uint8_t *rushlight_glue_take_named_arena(size_t index);
void rushlight_glue_lock_shared_arena(void);
void rushlight_glue_unlock_shared_arena(void);

void *rushlight_glue_allocate(size_t alignment, size_t bytes);
void rushlight_glue_free(void *memory);

/* `file` is not terminated. */
FUNC_NORETURN void rushlight_glue_panic(const char *file, size_t file_length, uint32_t line);

#endif
