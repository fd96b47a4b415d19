#ifndef DIGITS_H
#define DIGITS_H

#include <rushlight/rushlight.h>

#define PIXELS  (28 * 28)
#define CLASSES 10

/* Runs the 100 digits through `model`, as float or int8 as `plan` says, and checks its accuracy. */
void assert_classifies_digits(struct rushlight_model *model, const struct rushlight_plan *plan);

/* Checks that `call`, which writes to a variable named `error`, fails and gives this cause. */
#define assert_fails(call, errno_value, cause)                                                     \
	do {                                                                                       \
		struct rushlight_error error = {0};                                                \
                                                                                                   \
		zassert_equal(call, -(errno_value), "%s", error.message);                          \
		zassert_not_null(strstr(error.message, cause), "%s", error.message);               \
	} while (false)

#endif
