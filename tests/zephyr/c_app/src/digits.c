#include <zephyr/ztest.h>

#include "digits.h"

static const uint8_t images[] = {
#include "images.inc"
};

static const uint8_t labels[] = {
#include "labels.inc"
};

static union {
	float real[PIXELS];
	int8_t quantized[PIXELS];
} image, scores;

static void set_pixel(const struct rushlight_tensor_info *info, size_t index, float value)
{
	if (info->quantized) {
		int steps = (int)(value / info->scale + 0.5f) + info->zero_point;

		image.quantized[index] = MIN(steps, INT8_MAX);
	} else {
		image.real[index] = value;
	}
}

static float probability(const struct rushlight_tensor_info *info, size_t digit)
{
	return info->quantized ? (scores.quantized[digit] - info->zero_point) * info->scale
			       : scores.real[digit];
}

void assert_classifies_digits(struct rushlight_model *model, const struct rushlight_plan *plan)
{
	struct rushlight_tensor_info in, out;
	struct rushlight_error error = {0};
	int correct = 0;

	zassert_ok(rushlight_plan_input(plan, 0, &in, NULL));
	zassert_ok(rushlight_plan_output(plan, 0, &out, NULL));
	zassert_equal(in.elements, PIXELS);
	zassert_equal(out.elements, CLASSES);

	const struct rushlight_input input = {in.dtype, &image, in.bytes};
	const struct rushlight_output output = {out.dtype, &scores, out.bytes};

	ARRAY_FOR_EACH(labels, index) {
		size_t best = 0;
		float total = 0.0f;

		for (size_t pixel = 0; pixel < PIXELS; pixel++) {
			set_pixel(&in, pixel, images[index * PIXELS + pixel] / 255.0f);
		}
		zassert_ok(rushlight_model_run(model, &input, 1, &output, 1, &error), "%s",
			   error.message);
		for (size_t digit = 0; digit < CLASSES; digit++) {
			best = probability(&out, digit) > probability(&out, best) ? digit : best;
			total += probability(&out, digit);
		}
		zassert_within(total, 1.0f, 0.05f, "image %zu's probabilities do not add up", index);
		correct += best == labels[index];
	}
	TC_PRINT("%d of %zu digits classified correctly\n", correct, sizeof(labels));
	zassert_true(correct >= 95);
}
