/* Checks the regions that tuned.conf names. baked.c shows that the model runs from them. */

#include <rushlight/model.h>
#include <zephyr/ztest.h>

extern char __rushlight_arena_start[], __rushlight_arena_end[];
extern char __rushlight_weights_start[], __rushlight_weights_end[];
extern char __rushlight_code_start[], __rushlight_code_end[];

#define assert_inside(section, label, fewest_bytes)                                                \
	do {                                                                                       \
		uintptr_t start = (uintptr_t)section##_start, end = (uintptr_t)section##_end;      \
		uintptr_t base = DT_REG_ADDR(DT_NODELABEL(label));                                 \
                                                                                                   \
		zassert_true(start >= base && end <= base + DT_REG_SIZE(DT_NODELABEL(label)));     \
		zassert_true(end - start >= (fewest_bytes), "only %lu bytes", end - start);        \
	} while (false)

ZTEST_SUITE(placed, NULL, NULL, NULL, NULL, NULL);

ZTEST(placed, test_each_part_is_in_its_region)
{
	assert_inside(__rushlight_arena, isram, RUSHLIGHT_ARENA_BYTES);
	assert_inside(__rushlight_weights, isram, 1024);
	assert_inside(__rushlight_code, sram, 1024);
}
