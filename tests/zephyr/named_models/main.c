/* Two named models, with arenas of their own or in one. */

#include <rushlight/digits/model.h>
#include <rushlight/mean/model.h>
#include <zephyr/ztest.h>

static const uint8_t images[] = {
#include "images.inc"
};
static const uint8_t labels[] = {
#include "labels.inc"
};

static struct rushlight_model digits, mean;

static size_t classify(size_t index)
{
	static rushlight_digits_input_0_t image[RUSHLIGHT_DIGITS_INPUT_0_ELEMENTS];
	rushlight_digits_output_0_t scores[RUSHLIGHT_DIGITS_OUTPUT_0_ELEMENTS];
	const struct rushlight_input input = {RUSHLIGHT_DIGITS_INPUT_0_DTYPE, image, sizeof(image)};
	const struct rushlight_output output = {RUSHLIGHT_DIGITS_OUTPUT_0_DTYPE, scores,
						sizeof(scores)};
	size_t best = 0;

	ARRAY_FOR_EACH(image, pixel) {
		image[pixel] = images[index * ARRAY_SIZE(image) + pixel] / 255.0f;
	}
	zassert_ok(rushlight_model_run(&digits, &input, 1, &output, 1, NULL));
	ARRAY_FOR_EACH(scores, digit) {
		best = scores[digit] > scores[best] ? digit : best;
	}
	return best;
}

static bool averages(float value)
{
	float result = 0;
	const struct rushlight_input input = {RUSHLIGHT_MEAN_INPUT_0_DTYPE, &value, sizeof(value)};
	const struct rushlight_output output = {RUSHLIGHT_MEAN_OUTPUT_0_DTYPE, &result,
						sizeof(result)};

	return rushlight_model_run(&mean, &input, 1, &output, 1, NULL) == 0 && result == value;
}

static atomic_t classifying, interruptions, wrong_means;

static void interrupt(void *first, void *second, void *third)
{
	for (int value = 1; atomic_get(&classifying); value++) {
		atomic_add(&wrong_means, !averages(value % 1000));
		atomic_inc(&interruptions);
		k_msleep(3);
	}
}

ZTEST(named_models, test_a_thread_that_preempts_one_model_can_run_the_other)
{
	static K_THREAD_STACK_DEFINE(stack, 2048);
	static struct k_thread thread;
	size_t correct = 0;

	atomic_set(&classifying, true);
	k_thread_priority_set(k_current_get(), K_PRIO_PREEMPT(5));
	k_thread_create(&thread, stack, K_THREAD_STACK_SIZEOF(stack), interrupt, NULL, NULL, NULL,
			K_PRIO_PREEMPT(1), 0, K_NO_WAIT);
	ARRAY_FOR_EACH(labels, index) {
		correct += classify(index) == labels[index];
	}
	atomic_set(&classifying, false);
	zassert_ok(k_thread_join(&thread, K_FOREVER));

	zassert_true(correct >= 95, "%zu digits are right", correct);
	zassert_true(atomic_get(&interruptions) >= 50, "only %ld interruptions", interruptions);
	zassert_equal(atomic_get(&wrong_means), 0);
}

ZTEST(named_models, test_each_name_is_handed_out_once)
{
	struct rushlight_model another;
	struct rushlight_error error;

	zassert_equal(rushlight_model_init_named(&another, "mean", NULL), -EBUSY);
	zassert_equal(rushlight_model_init_named(&another, NULL, NULL), -EINVAL);
	zassert_equal(rushlight_model_init_named(&another, "median", &error), -ENOENT);
	zassert_str_equal(error.message, "CONFIG_EXECUTORCH_MODELS has no model of that name");
}

static void *ready_both(void)
{
	zassert_ok(rushlight_model_init_named(&digits, "digits", NULL));
	zassert_ok(rushlight_model_init_named(&mean, "mean", NULL));
	return NULL;
}

ZTEST_SUITE(named_models, NULL, ready_both, NULL, NULL, NULL);
