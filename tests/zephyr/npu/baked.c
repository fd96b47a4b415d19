/* Baked and named models, through Zephyr's driver and the simulated NPU. */

#include <rushlight/model.h>
#include <rushlight/npu.h>
#include <zephyr/ztest.h>

#include "digits.h"

#define STATUS_RUNNING   BIT(0)
#define STATUS_BUS_FAULT BIT(2)
#define ROUNDS           4
/* Only a U85 takes the model's pooling, which splits it in two for the others. */
#define JOBS_IN_MODEL    (IS_ENABLED(CONFIG_ETHOS_U85_256) ? 1 : 2)

/* A model, an image of its own, and what it gives for that when nothing interferes. */
static struct caller {
	struct rushlight_model model;
	struct rushlight_error error;
	float image[PIXELS], scores[CLASSES], expected[CLASSES];
	int right;
} first, second;

static K_THREAD_STACK_DEFINE(stack, 4096);
static struct k_thread thread;

static int run(struct caller *caller)
{
	const struct rushlight_input input = {RUSHLIGHT_INPUT_0_DTYPE, caller->image, sizeof(caller->image)};
	const struct rushlight_output output = {RUSHLIGHT_OUTPUT_0_DTYPE, caller->scores, sizeof(caller->scores)};

	memset(caller->scores, 0xff, sizeof(caller->scores));
	return rushlight_model_run(&caller->model, &input, 1, &output, 1, &caller->error);
}

static bool runs_right(struct caller *caller)
{
	return run(caller) == 0 && memcmp(caller->scores, caller->expected, sizeof(caller->scores)) == 0;
}

/* Draws a stroke of 20 pixels, each `step` after the last. */
static void prepare(struct caller *caller, size_t start, size_t step)
{
	for (size_t pixel = 0; pixel < 20; pixel++) {
		caller->image[start + pixel * step] = 1.0f;
	}
	zassert_ok(run(caller), "%s", caller->error.message);
	memcpy(caller->expected, caller->scores, sizeof(caller->scores));
}

static void *set_up(void)
{
	zassert_ok(rushlight_model_init_baked(&first.model, NULL));
	zassert_ok(rushlight_model_init_named(&second.model, "second", NULL));
	prepare(&first, 4 * 28 + 14, 28);
	prepare(&second, 14 * 28 + 4, 1);
	zassert_true(memcmp(first.expected, second.expected, sizeof(first.expected)) != 0);
	return NULL;
}

/* Below the test's own thread, and above the simulator's. */
static void start(k_thread_entry_t entry)
{
	k_thread_create(&thread, stack, K_THREAD_STACK_SIZEOF(stack), entry, NULL, NULL, NULL, 5, 0, K_NO_WAIT);
}

static uint32_t jobs(void)
{
	struct rushlight_npu_counters counters;

	zassert_ok(rushlight_npu_read_counters(&counters, NULL));
	return counters.jobs;
}

ZTEST(npu, test_it_classifies_the_digits)
{
	zassert_ok(rushlight_npu_count(NULL, 0, NULL));
	assert_classifies_digits(&first.model, rushlight_baked_plan(NULL));
	zassert_equal(jobs(), 100 * JOBS_IN_MODEL);
}

ZTEST(npu, test_a_fault_has_its_status_and_position_and_the_next_inference_is_right)
{
	rushlight_npu_inject_fault(STATUS_BUS_FAULT, 48);
	zassert_equal(run(&first), -EIO);
	zassert_equal(first.error.npu_status, STATUS_BUS_FAULT);
	zassert_equal(first.error.npu_position, 48);
	zassert_not_null(strstr(first.error.message, "status 0x00000004 at byte 48"), "%s", first.error.message);
	zassert_true(runs_right(&first));
}

ZTEST(npu, test_a_hang_times_out_and_the_next_inference_is_right)
{
	int64_t began = k_uptime_get();

	rushlight_npu_inject_hang(96);
	zassert_equal(run(&first), -ETIMEDOUT);
	/* An idle QEMU follows the host's clock, so on a busy host it wakes late. */
	zassert_between_inclusive(k_uptime_get() - began, CONFIG_EXECUTORCH_ETHOS_U_TIMEOUT_MS,
				  CONFIG_EXECUTORCH_ETHOS_U_TIMEOUT_MS * 3 / 2);
	zassert_equal(first.error.npu_status, STATUS_RUNNING);
	zassert_equal(first.error.npu_position, 96);
	zassert_true(runs_right(&first));
}

/* Lets the simulator begin, then keeps the CPU from it for longer than the time-out. */
static void stall_the_simulator(void *a, void *b, void *c)
{
	k_sleep(K_TICKS(1));
	k_busy_wait((CONFIG_EXECUTORCH_ETHOS_U_TIMEOUT_MS + 100) * USEC_PER_MSEC);
}

ZTEST(npu, test_a_job_that_times_out_half_done_does_not_go_on)
{
	start(stall_the_simulator);
	zassert_equal(run(&first), -ETIMEDOUT);
	k_thread_abort(&thread);
	/* Time enough for it to finish, and raise an interrupt that the next job would take for its own. */
	k_msleep(CONFIG_EXECUTORCH_ETHOS_U_TIMEOUT_MS);
	zassert_true(runs_right(&second) && runs_right(&first));
}

static void look_at_the_caller(void *a, void *b, void *c)
{
	second.right = memcmp(first.scores, first.expected, sizeof(first.scores)) != 0;
}

ZTEST(npu, test_the_caller_sleeps_while_the_npu_works)
{
	second.right = false;
	start(look_at_the_caller);
	zassert_true(runs_right(&first));
	zassert_true(second.right, "a lower thread did not run before the output was written");
	k_thread_join(&thread, K_FOREVER);
}

static void run_second(void *a, void *b, void *c)
{
	for (int round = 0; round < ROUNDS; round++) {
		second.right += runs_right(&second);
	}
}

ZTEST(npu, test_two_threads_share_it_and_a_fault_reaches_only_its_own)
{
	second.right = 0;
	zassert_ok(rushlight_npu_count(NULL, 0, NULL));
	start(run_second);
	rushlight_npu_inject_fault(STATUS_BUS_FAULT, 0);
	zassert_equal(run(&first), -EIO);
	for (int round = 0; round < ROUNDS; round++) {
		zassert_true(runs_right(&first));
	}
	zassert_true(second.right >= ROUNDS - 1, "they did not take turns");
	k_thread_join(&thread, K_FOREVER);
	zassert_equal(second.right, ROUNDS);
	zassert_equal(jobs(), 2 * ROUNDS * JOBS_IN_MODEL + 1);
}

static void fail_then_run(void *a, void *b, void *c)
{
	rushlight_npu_inject_fault(STATUS_BUS_FAULT, 0);
	second.right = run(&second) == -EIO && runs_right(&second);
}

ZTEST(npu, test_the_stack_that_the_header_asks_for_is_enough)
{
	size_t unused;

	start(fail_then_run);
	k_thread_join(&thread, K_FOREVER);
	zassert_true(second.right);
	zassert_ok(k_thread_stack_space_get(&thread, &unused));
	TC_PRINT("it used %zu bytes\n", K_THREAD_STACK_SIZEOF(stack) - unused);
	zassert_true(K_THREAD_STACK_SIZEOF(stack) - unused <= RUSHLIGHT_STACK_BYTES);
}

ZTEST(npu, test_it_counts_as_many_events_as_the_product_can)
{
	const uint16_t events[9] = {RUSHLIGHT_NPU_MAC_ACTIVE, RUSHLIGHT_NPU_SRAM_BEATS_READ};
	const size_t most = IS_ENABLED(CONFIG_ETHOS_U85_256) ? 8 : 4;
	struct rushlight_npu_counters counters;

	assert_fails(rushlight_npu_count(events, most + 1, &error), EINVAL, "four events at most");
	zassert_ok(rushlight_npu_count(events, most, NULL));
	zassert_true(runs_right(&first));
	zassert_ok(rushlight_npu_read_counters(&counters, NULL));
	zassert_equal(counters.jobs, JOBS_IN_MODEL);
	zassert_equal(counters.cycles, 0, "the simulator has no timing to report");
}

ZTEST_SUITE(npu, NULL, set_up, NULL, NULL, NULL);
