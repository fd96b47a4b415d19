/* Two models among other threads and interrupts, cancelling, and misuse of the C API. */

#include <string.h>

#include <rushlight/floats/model.h>
#include <rushlight/residual/model.h>
#include <zephyr/ztest.h>

#define INFERENCES 5000
#define SAMPLES    3
#define MOST_IN    MAX(RUSHLIGHT_RESIDUAL_INPUT_0_ELEMENTS, RUSHLIGHT_FLOATS_INPUT_0_ELEMENTS)
#define MOST_OUT   MAX(RUSHLIGHT_RESIDUAL_OUTPUT_0_ELEMENTS, RUSHLIGHT_FLOATS_OUTPUT_0_ELEMENTS)

static float samples[SAMPLES][MOST_IN];

static struct worker {
	const char *name;
	size_t input_bytes, output_bytes;
	struct rushlight_model model;
	struct k_thread thread;
	float expected[SAMPLES][MOST_OUT], result[MOST_OUT];
	unsigned int exact, preempted;
} workers[] = {
	{"residual", RUSHLIGHT_RESIDUAL_INPUT_0_BYTES, RUSHLIGHT_RESIDUAL_OUTPUT_0_BYTES},
	{"floats", RUSHLIGHT_FLOATS_INPUT_0_BYTES, RUSHLIGHT_FLOATS_OUTPUT_0_BYTES},
};

static struct rushlight_error error;

static int infer(struct worker *worker, const float *sample, float *result)
{
	const struct rushlight_input input = {RUSHLIGHT_FLOAT32, sample, worker->input_bytes};
	const struct rushlight_output output = {RUSHLIGHT_FLOAT32, result, worker->output_bytes};

	return rushlight_model_run(&worker->model, &input, 1, &output, 1, &error);
}

/* Nothing else runs yet. */
static void *prepare(void)
{
	for (size_t index = 0; index < SAMPLES * MOST_IN; index++) {
		samples[index / MOST_IN][index % MOST_IN] = index * 7919 % 101 / 50.0f - 1;
	}
	ARRAY_FOR_EACH_PTR(workers, worker) {
		zassert_ok(rushlight_model_init_named(&worker->model, worker->name, NULL));
		ARRAY_FOR_EACH(samples, index) {
			zassert_ok(infer(worker, samples[index], worker->expected[index]));
		}
		zassert_true(memcmp(worker->expected[0], worker->expected[1], worker->output_bytes));
	}
	return NULL;
}

ZTEST_SUITE(rtos, NULL, prepare, NULL, NULL, NULL);

static atomic_t interrupts, wakings, wrong_sums;

/* Spoils all the vector registers, as far as the calling convention lets it. */
static void use_the_vector_unit(void)
{
	__asm__ volatile(".irp q, 0, 1, 2, 3, 4, 5, 6, 7\n vmov.i8 q\\q, #0x5a\n .endr\n vctp.8 %0"
			 :: "r"(3) : "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7", "p0");
}

static void tick(struct k_timer *timer)
{
	use_the_vector_unit();
	atomic_inc(&interrupts);
}

static void add_floats(void *first, void *second, void *third)
{
	for (float sum = 0;; sum += 0.5f) {
		atomic_add(&wrong_sums, sum != 0.5f * atomic_inc(&wakings));
		use_the_vector_unit();
		k_usleep(1700);
	}
}

static void work(void *context, void *second, void *third)
{
	struct worker *worker = context;

	for (int count = 0; count < INFERENCES; count++) {
		atomic_val_t before = atomic_get(&wakings);
		int status = infer(worker, samples[count % SAMPLES], worker->result);

		worker->preempted += atomic_get(&wakings) != before;
		worker->exact += status == 0 && memcmp(worker->result, worker->expected[count % SAMPLES],
						       worker->output_bytes) == 0;
	}
}

ZTEST(rtos, test_preempted_models_stay_exact_within_their_stacks)
{
	static K_THREAD_STACK_DEFINE(residual_stack, RUSHLIGHT_RESIDUAL_STACK_BYTES);
	static K_THREAD_STACK_DEFINE(floats_stack, RUSHLIGHT_FLOATS_STACK_BYTES);
	static K_THREAD_STACK_DEFINE(adder_stack, 1024);
	static struct k_thread adder;
	static K_TIMER_DEFINE(timer, tick, NULL);

	k_timer_start(&timer, K_USEC(700), K_USEC(700));
	k_thread_create(&adder, adder_stack, K_THREAD_STACK_SIZEOF(adder_stack), add_floats, NULL,
			NULL, NULL, K_PRIO_PREEMPT(1), 0, K_NO_WAIT);
	k_thread_create(&workers[0].thread, residual_stack, RUSHLIGHT_RESIDUAL_STACK_BYTES, work,
			&workers[0], NULL, NULL, K_PRIO_PREEMPT(5), 0, K_NO_WAIT);
	k_thread_create(&workers[1].thread, floats_stack, RUSHLIGHT_FLOATS_STACK_BYTES, work,
			&workers[1], NULL, NULL, K_PRIO_PREEMPT(5), 0, K_NO_WAIT);
	ARRAY_FOR_EACH_PTR(workers, worker) {
		size_t unused;

		zassert_ok(k_thread_join(&worker->thread, K_FOREVER));
		zassert_ok(k_thread_stack_space_get(&worker->thread, &unused));
		TC_PRINT("%s: %u exact, %u preempted, %u of %u bytes of stack unused\n", worker->name,
			 worker->exact, worker->preempted, unused, worker->thread.stack_info.size);
		zassert_equal(worker->exact, INFERENCES);
		zassert_true(worker->preempted > INFERENCES / 4 && unused > 0);
	}
	k_timer_stop(&timer);
	k_thread_abort(&adder);
	zassert_true(atomic_get(&interrupts) > INFERENCES);
	zassert_equal(atomic_get(&wrong_sums), 0);
}

static bool counts_down(void *steps)
{
	return (*(int *)steps)-- == 0;
}

ZTEST(rtos, test_an_inference_can_be_cancelled_before_any_step)
{
	struct worker *worker = &workers[0];
	const struct rushlight_input input = {RUSHLIGHT_FLOAT32, samples[1], worker->input_bytes};
	const struct rushlight_output output = {RUSHLIGHT_FLOAT32, worker->result, worker->output_bytes};
	int allowed = 0, status;

	do {
		int steps = allowed++;

		status = rushlight_model_run_cancellable(&worker->model, &input, NULL, 1, &output, NULL,
							 1, counts_down, &steps, &error);
	} while (status == -ECANCELED);
	zassert_true(status == 0 && allowed > 4);
	zassert_mem_equal(worker->result, worker->expected[1], worker->output_bytes);
}

#define ASSERT_REFUSED(call, words)                                                                \
	zassert_true((call) == -EINVAL && strstr(error.message, words), "%s", error.message)

ZTEST(rtos, test_misuse_is_refused)
{
	struct worker *worker = &workers[0];
	struct rushlight_input input = {RUSHLIGHT_FLOAT32, samples[0], worker->input_bytes};
	const struct rushlight_output output = {RUSHLIGHT_FLOAT32, worker->result, worker->output_bytes};
	const void *misaligned = (const char *)&input + 1;
	struct rushlight_model garbage;

	memset(&garbage, 0xaa, sizeof(garbage));
	ASSERT_REFUSED(rushlight_model_run(&garbage, &input, 1, &output, 1, &error), "initialised");
	ASSERT_REFUSED(infer(worker, samples[0], samples[0] + 4), "overlaps");
	ASSERT_REFUSED(infer(worker, NULL, worker->result), "NULL");
	ASSERT_REFUSED(infer(worker, (const void *)((const char *)samples + 2), worker->result), "aligned");
	ASSERT_REFUSED(rushlight_model_run(&worker->model, misaligned, 1, &output, 1, &error), "misaligned");
	ASSERT_REFUSED(rushlight_model_run(&worker->model, &input, SIZE_MAX, &output, 1, &error), "at most");
	input.bytes -= 4;
	ASSERT_REFUSED(rushlight_model_run(&worker->model, &input, 1, &output, 1, &error), "bytes");
}
