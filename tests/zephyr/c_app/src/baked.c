#include <rushlight/model.h>
#include <zephyr/ztest.h>

#include "digits.h"

static struct rushlight_model model;

static rushlight_input_0_t image[RUSHLIGHT_INPUT_0_ELEMENTS];
static rushlight_output_0_t scores[RUSHLIGHT_OUTPUT_0_ELEMENTS];

static const struct rushlight_input input = {RUSHLIGHT_INPUT_0_DTYPE, image, sizeof(image)};
static const struct rushlight_output output = {RUSHLIGHT_OUTPUT_0_DTYPE, scores, sizeof(scores)};

static void *set_up(void)
{
	zassert_ok(rushlight_model_init_baked(&model, NULL));
	return NULL;
}

ZTEST_SUITE(baked, NULL, set_up, NULL, NULL, NULL);

ZTEST(baked, test_classifies_digits)
{
	assert_classifies_digits(&model, rushlight_baked_plan(NULL));
}

ZTEST(baked, test_runs_in_an_arena_of_the_callers)
{
	static uint8_t arena[RUSHLIGHT_ARENA_BYTES] __aligned(16);
	const struct rushlight_plan *plan = rushlight_baked_plan("forward");
	struct rushlight_model second;

	zassert_is_null(rushlight_baked_plan("backward"));
	assert_fails(rushlight_model_init_baked(&second, &error), EBUSY, "in use");
	assert_fails(rushlight_model_init(&second, plan, arena, 16, &error), EINVAL, "arena");
	assert_fails(rushlight_model_run(&second, &input, 1, &output, 1, &error), EINVAL,
		     "not been initialised");

	zassert_ok(rushlight_model_init(&second, plan, arena, sizeof(arena), NULL));
	assert_classifies_digits(&second, plan);
}

ZTEST(baked, test_the_header_agrees_with_the_plan)
{
	const struct rushlight_plan *plan = rushlight_baked_plan(NULL);
	const uint32_t shape[] = RUSHLIGHT_INPUT_0_SHAPE;
	const uint8_t dim_order[] = RUSHLIGHT_INPUT_0_DIM_ORDER;
	struct rushlight_tensor_info info;

	zassert_equal(rushlight_plan_arena_bytes(plan), RUSHLIGHT_ARENA_BYTES);
	zassert_equal(rushlight_plan_input_count(plan), RUSHLIGHT_INPUT_COUNT);
	zassert_equal(rushlight_plan_output_count(plan), RUSHLIGHT_OUTPUT_COUNT);
	assert_fails(rushlight_plan_input(plan, 1, &info, &error), ENOENT, "index 1");

	zassert_ok(rushlight_plan_input(plan, 0, &info, NULL));
	zassert_equal(info.bytes, sizeof(image));
	zassert_equal(info.rank, ARRAY_SIZE(shape));
	zassert_mem_equal(info.shape, shape, sizeof(shape));
	zassert_mem_equal(info.dim_order, dim_order, sizeof(dim_order));
#ifdef CONFIG_EXECUTORCH_INT8_IO
	zassert_equal(info.dtype, RUSHLIGHT_INT8);
	zassert_equal(info.scale, RUSHLIGHT_INPUT_0_SCALE);
	zassert_equal(info.zero_point, RUSHLIGHT_INPUT_0_ZERO_POINT);
#else
	zassert_equal(info.dtype, RUSHLIGHT_FLOAT32);
#endif
}

static int run_with(struct rushlight_input only, struct rushlight_error *error)
{
	return rushlight_model_run(&model, &only, 1, &output, 1, error);
}

ZTEST(baked, test_bad_calls_name_their_cause)
{
	const struct rushlight_input too_short = {input.dtype, image, sizeof(image) / 2};
	const struct rushlight_input integers = {RUSHLIGHT_INT32, image, sizeof(image)};
	const struct rushlight_input nonsense = {99, image, sizeof(image)};
	const struct rushlight_input absent = {input.dtype, NULL, sizeof(image)};

	assert_fails(run_with(too_short, &error), EINVAL, "input 0");
	assert_fails(run_with(integers, &error), EINVAL, "int32");
	assert_fails(run_with(nonsense, &error), EINVAL, "99 is not a dtype");
	assert_fails(run_with(absent, &error), EINVAL, "data is NULL");
	assert_fails(rushlight_model_run(&model, NULL, 0, &output, 1, &error), EINVAL, "input");
	assert_fails(rushlight_model_run(NULL, &input, 1, &output, 1, &error), EINVAL,
		     "model is NULL");
	zassert_equal(run_with(absent, NULL), -EINVAL);
}
