/* What the module's Rust code calls in C. */

#ifndef RUSHLIGHT_GLUE_H
#define RUSHLIGHT_GLUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rushlight/npu.h>
#include <zephyr/toolchain.h>

/* Declares an arena's bytes. */
#ifdef CONFIG_EXECUTORCH_ETHOS_U
#define RUSHLIGHT_GLUE_ARENA RUSHLIGHT_NPU_CACHE_LINES
#else
#define RUSHLIGHT_GLUE_ARENA(name, bytes) uint8_t name[bytes] __aligned(16)
#endif

/* The baked model's arena the first time, and NULL after that. */
uint8_t *rushlight_glue_take_arena(void);
void rushlight_glue_return_arena(void);

/*
 * The arena of the named model at `index` the first time, and NULL after that. If they share one,
 * each gets that, and may use it only while it holds the lock.
 */
uint8_t *rushlight_glue_take_named_arena(size_t index);
void rushlight_glue_lock_shared_arena(void);
void rushlight_glue_unlock_shared_arena(void);

void *rushlight_glue_allocate(size_t alignment, size_t bytes);
void rushlight_glue_free(void *memory);

struct rushlight_glue_npu {
	void *registers;
	uintptr_t fast_scratch;
	size_t fast_scratch_bytes;
};

/* Waits for the NPU. Gives NULL, or why it cannot be had; it is then not held. */
const char *rushlight_glue_reserve_npu(struct rushlight_glue_npu *npu);
void rushlight_glue_release_npu(void);
bool rushlight_glue_npu_reaches(uintptr_t start, uintptr_t end);

/*
 * Runs a job on the reserved NPU, and sleeps until it ends. `written` has the size of each region
 * that it may write. If it starts, `context` goes to rushlight_npu_began and rushlight_npu_ended.
 */
void rushlight_glue_run_npu(const uint8_t *actions, size_t bytes, uint64_t bases[8],
			    const size_t written[8], void *context);

bool rushlight_glue_simulator_reaches(uintptr_t start, uintptr_t end);

/* Neither `text` nor `file` is terminated. */
void rushlight_glue_print(const char *text, size_t length);
FUNC_NORETURN void rushlight_glue_panic(const char *file, size_t file_length, uint32_t line);

#endif
