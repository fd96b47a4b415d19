/* For an Ethos-U: memory for loaded models, which baked ones get from the build, and the PMU's events. */

#ifndef RUSHLIGHT_NPU_H
#define RUSHLIGHT_NPU_H

#include <stdint.h>

#include <zephyr/sys/util.h>
#include <zephyr/toolchain.h>

/* Declares bytes that share no line of the data cache, since a job discards the lines that it writes. */
#define RUSHLIGHT_NPU_CACHE_LINES(name, bytes) uint8_t name[ROUND_UP(bytes, 32)] __aligned(32)

/* Defines an arena in CONFIG_EXECUTORCH_ARENA_REGION. */
#define RUSHLIGHT_NPU_ARENA(name, bytes)                                                           \
	RUSHLIGHT_NPU_CACHE_LINES(name, bytes) Z_GENERIC_SECTION(.noinit.rushlight_arena)

/* Aligns a constant array that holds a .pte or .ptd file, and puts it in CONFIG_EXECUTORCH_WEIGHTS_REGION. */
#define RUSHLIGHT_NPU_FILE __aligned(16) Z_GENERIC_SECTION(.rodata.rushlight_weights)

/* Events for rushlight_npu_count() that are the same on every product. */
enum rushlight_npu_event {
	RUSHLIGHT_NPU_CYCLE = 17,
	RUSHLIGHT_NPU_IDLE = 32,
	RUSHLIGHT_NPU_ACTIVE = 35,
	RUSHLIGHT_NPU_MAC_ACTIVE = 48,
	RUSHLIGHT_NPU_OUTPUT_ACTIVE = 64,
	RUSHLIGHT_NPU_WEIGHT_DECODER_ACTIVE = 80,
	RUSHLIGHT_NPU_SRAM_BEATS_READ = 130,
	RUSHLIGHT_NPU_SRAM_BEATS_WRITTEN = 135,
	RUSHLIGHT_NPU_EXTERNAL_BEATS_READ = 386,
	RUSHLIGHT_NPU_EXTERNAL_BEATS_WRITTEN = 391,
};

#endif
