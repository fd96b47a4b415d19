/* The operator and the delegate that extended.pte uses. */

#include <string.h>

#include <rushlight/rushlight.h>

static int transform(struct rushlight_call *call, size_t output, float factor, float offset)
{
	struct rushlight_tensor values, out;
	int status = rushlight_call_tensor(call, 0, &values);

	status = status ?: rushlight_call_resize(call, output, values.shape, values.rank);
	status = status ?: rushlight_call_tensor(call, output, &out);
	for (size_t index = 0; status == 0 && index < out.elements; index++) {
		float value = ((const float *)values.data)[index];

		((float *)out.data)[index] = value * factor + offset;
		status = value != value ? -EDOM : 0;
	}
	return status;
}

int rushlight_extension_demo_scale_out(struct rushlight_call *call)
{
	double factor;

	return rushlight_call_double(call, 1, &factor) ?: transform(call, 2, (float)factor, 0);
}

int rushlight_extension_Offset(struct rushlight_call *call)
{
	size_t bytes;
	const uint8_t *times = rushlight_call_detail(call, "times", &bytes);
	float offset;

	memcpy(&offset, rushlight_call_detail(call, NULL, &bytes), sizeof(offset));
	return transform(call, 1, 1, offset * *times);
}
