#include <zephyr/ztest.h>

#include "digits.h"

static const uint8_t program[] __aligned(16) = {
#include "program.inc"
};

static uint8_t memory[32 * 1024] __aligned(16);
static uint8_t arena[64 * 1024] __aligned(16);

static const struct rushlight_plan *plan;

ZTEST_SUITE(loaded, NULL, NULL, NULL, NULL, NULL);

static int load(const void *file, size_t bytes, const char *method, struct rushlight_error *error)
{
	return rushlight_load(file, bytes, method, memory, sizeof(memory), &plan, error);
}

ZTEST(loaded, test_classifies_digits_in_the_memory_it_asks_for)
{
	struct rushlight_model model;
	size_t needed;

	zassert_ok(rushlight_load_bytes(program, sizeof(program), NULL, &needed, NULL));
	zassert_true(needed <= sizeof(memory));
	zassert_ok(rushlight_load(program, sizeof(program), NULL, memory, needed, &plan, NULL));

	zassert_true(rushlight_plan_arena_bytes(plan) <= sizeof(arena));
	zassert_ok(rushlight_model_init(&model, plan, arena, rushlight_plan_arena_bytes(plan), NULL));
	assert_classifies_digits(&model, plan);
}

ZTEST(loaded, test_refusals_name_their_cause)
{
	static const char text[] = "This is a letter, not a program.";

	assert_fails(load(text, sizeof(text), NULL, &error), ENOEXEC, "not an ExecuTorch program");
	assert_fails(load(program, sizeof(program) / 2, NULL, &error), ENOEXEC, "truncated");
	assert_fails(load(program, sizeof(program), "backward", &error), ENOEXEC, "method");
	assert_fails(rushlight_load(program, sizeof(program), NULL, memory, 64, &plan, &error),
		     ENOMEM, "bytes");
	zassert_is_null(plan);
}

/* The verifier allocates to report a fault, so this would exhaust a heap that leaked or was small. */
ZTEST(loaded, test_damage_anywhere_is_survived)
{
	static uint8_t damaged[sizeof(program)] __aligned(16);
	int refused = 0;

	memcpy(damaged, program, sizeof(program));
	for (size_t offset = 0; offset < sizeof(program); offset += 37) {
		damaged[offset] ^= 0x80;
		refused += load(damaged, sizeof(damaged), NULL, NULL) != 0;
		damaged[offset] ^= 0x80;
	}
	zassert_true(refused > 20, "only %d refused", refused);
	zassert_ok(load(damaged, sizeof(damaged), NULL, NULL));
}
