/* A model that is loaded at run time, and the memory that it may and may not be given. */

#include <rushlight/npu.h>
#include <zephyr/ztest.h>

#include "digits.h"

#define ARENA_BYTES 65536

static const uint8_t file[] RUSHLIGHT_NPU_FILE = {
#include "digits.inc"
};

static const uint8_t file_for_sram_only[] RUSHLIGHT_NPU_FILE = {
#include "other.inc"
};

static uint8_t file_in_dtcm[sizeof(file)] __aligned(16);
static RUSHLIGHT_NPU_ARENA(arena, ARENA_BYTES);
static RUSHLIGHT_NPU_CACHE_LINES(arena_in_dtcm, ARENA_BYTES);
static uint8_t memory[8192];
static const struct rushlight_plan *plan;
static struct rushlight_model model;

static void load(const uint8_t *program, uint8_t *room)
{
	struct rushlight_error error;

	zassert_ok(rushlight_load(program, sizeof(file), NULL, memory, sizeof(memory), &plan, &error), "%s",
		   error.message);
	zassert_ok(rushlight_model_init(&model, plan, room, ARENA_BYTES, &error), "%s", error.message);
}

static void assert_unreachable(void)
{
	static float image[PIXELS], scores[CLASSES];
	const struct rushlight_input input = {RUSHLIGHT_FLOAT32, image, sizeof(image)};
	const struct rushlight_output output = {RUSHLIGHT_FLOAT32, scores, sizeof(scores)};

	assert_fails(rushlight_model_run(&model, &input, 1, &output, 1, &error), EFAULT,
		     "cannot reach the memory at 0x300");
}

ZTEST(npu_loaded, test_it_classifies_the_digits)
{
	load(file, arena);
	assert_classifies_digits(&model, plan);
}

ZTEST(npu_loaded, test_a_file_or_an_arena_in_tcm_is_an_error)
{
	load(memcpy(file_in_dtcm, file, sizeof(file)), arena);
	assert_unreachable();
	load(file, arena_in_dtcm);
	assert_unreachable();
}

ZTEST(npu_loaded, test_a_file_for_another_memory_mode_is_refused)
{
	struct rushlight_error error;
	size_t bytes;

	zassert_equal(rushlight_load_bytes(file_for_sram_only, sizeof(file_for_sram_only), NULL, &bytes, &error),
		      -ENOEXEC);
	zassert_not_null(strstr(error.message, "Sram_Only"), "%s", error.message);
	zassert_not_null(strstr(error.message, CONFIG_EXECUTORCH_ETHOS_U_MEMORY_MODE_NAME), "%s", error.message);
}

ZTEST_SUITE(npu_loaded, NULL, NULL, NULL, NULL, NULL);
