/* State, dynamic shapes, data files and extensions through the C API, baked and loaded. */

#include <rushlight/batch/model.h>
#include <zephyr/ztest.h>

/* Each starts one byte past a word. */
static const uint8_t batch_program[] __aligned(4) = {0,
#include "batch.pte.inc"
};
static const uint8_t batch_data[] __aligned(4) = {0,
#include "batch.ptd.inc"
};
static const uint8_t extended_program[] __aligned(4) = {0,
#include "extended.pte.inc"
};
static const uint8_t tally_program[] __aligned(4) = {0,
#include "tally.pte.inc"
};
#define FILE_OF(array) {array + 1, sizeof(array) - 1}

static struct rushlight_model model;
static struct rushlight_error error;

ZTEST_SUITE(features, NULL, NULL, NULL, NULL, NULL);

static int load(const struct rushlight_file *files, size_t count)
{
	static uint8_t memory[4096], arena[1024] __aligned(4);
	const struct rushlight_plan *plan;

	return rushlight_load_files(files, count, NULL, memory, sizeof(memory), &plan, &error)
		       ?: rushlight_model_init(&model, plan, arena, sizeof(arena), &error);
}

static void assert_gives(size_t count, const float *values, const float *expected)
{
	float results[4];
	struct rushlight_input input = {RUSHLIGHT_FLOAT32, values, count * sizeof(float)};
	struct rushlight_output output = {RUSHLIGHT_FLOAT32, results, input.bytes};

	zassert_ok(rushlight_model_run(&model, &input, 1, &output, 1, &error), "%s", error.message);
	zassert_mem_equal(results, expected, input.bytes);
}

ZTEST(features, test_state_lasts_is_shared_and_resets)
{
	zassert_ok(rushlight_model_init_baked(&model, NULL));
	assert_gives(2, (float[]){1, 2}, (float[]){11, 22});
	zassert_ok(rushlight_model_switch_to(&model, rushlight_baked_plan("scale"), NULL));
	assert_gives(2, (float[]){2, 0.5f}, (float[]){22, 11});
	zassert_ok(rushlight_model_reset(&model, NULL));
	assert_gives(2, (float[]){1, 1}, (float[]){10, 20});
}

static void assert_sums_rows(void)
{
	static const float rows[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
	float sums[4];
	struct rushlight_output output = {RUSHLIGHT_FLOAT32, sums, sizeof(sums)};
	struct rushlight_shape shape;

	for (uint32_t count = 1; count <= 5; count++) {
		struct rushlight_input input = {RUSHLIGHT_FLOAT32, rows, count * 2 * sizeof(float)};
		int status = rushlight_model_run_shaped(&model, &input,
							&(struct rushlight_shape){2, {count, 2}}, 1,
							&output, &shape, 1, &error);

		zassert_equal(status, count <= 4 ? 0 : -EINVAL, "%s", error.message);
		zassert_true(status != 0 || (shape.sizes[0] == count && sums[count - 1] == 6 * count - 0.5f));
	}
}

ZTEST(features, test_a_dynamic_batch_with_weights_in_a_data_file)
{
	const struct rushlight_file files[] = {FILE_OF(batch_program), FILE_OF(batch_data)};

	zassert_true(RUSHLIGHT_BATCH_STACK_BYTES <= CONFIG_ZTEST_STACK_SIZE);
	zassert_ok(rushlight_model_init_named(&model, "batch", NULL));
	assert_sums_rows();
	zassert_equal(load(files, 1), -ENOEXEC);
	zassert_not_null(strstr(error.message, "\"weight\" is in a .ptd file"), "%s", error.message);
	zassert_ok(load(files, 2), "%s", error.message);
	assert_sums_rows();
}

static void assert_extended(void)
{
	float values[4];
	struct rushlight_input input = {RUSHLIGHT_FLOAT32, (float[4]){__builtin_nanf("")}, sizeof(values)};
	struct rushlight_output output = {RUSHLIGHT_FLOAT32, values, sizeof(values)};

	assert_gives(4, (float[]){1, -1, 2, 0}, (float[]){3.5f, 0.5f, 6.5f, 0.5f});
	zassert_equal(rushlight_model_run(&model, &input, 1, &output, 1, &error), -EINVAL);
	zassert_not_null(strstr(error.message, "returned -33"), "%s", error.message);
}

ZTEST(features, test_the_applications_operator_and_delegate)
{
	zassert_ok(rushlight_model_init_named(&model, "extended", NULL));
	assert_extended();
	zassert_ok(load(&(struct rushlight_file)FILE_OF(extended_program), 1), "%s", error.message);
	assert_extended();
}

ZTEST(features, test_only_the_listed_models_operators_can_be_loaded)
{
	zassert_equal(load(&(struct rushlight_file)FILE_OF(tally_program), 1), -ENOEXEC);
	zassert_not_null(strstr(error.message, "aten::copy_"), "%s", error.message);
}
