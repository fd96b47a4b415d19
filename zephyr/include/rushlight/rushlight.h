/*
 * Rushlight's C API.
 *
 * Generated from zephyr/rust/src/c_api by `UPDATE_EXPECT=1 cargo test -p xtask c_header`.
 *
 * A function that returns `int` returns 0 or a negative errno; -EINVAL means a bad argument. If it
 * fails and `error` is not NULL, it writes the cause there. Every other pointer must be NULL, which
 * is refused, or point to as much memory as its type or its count says.
 */

#ifndef RUSHLIGHT_RUSHLIGHT_H
#define RUSHLIGHT_RUSHLIGHT_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * The most inputs, and the most outputs, that one call can pass.
 */
#define RUSHLIGHT_MAX_TENSORS 32

#if defined(CONFIG_EXECUTORCH_UPDATE)
/**
 * The start of a signed model, which `rushlight_update_begin` takes.
 */
#define RUSHLIGHT_UPDATE_HEADER_BYTES 128
#endif

/**
 * One call of an operator or delegate that CONFIG_EXECUTORCH_EXTENSIONS names. The application defines
 * `int rushlight_extension_NAME(struct rushlight_call *call)` for each, which returns 0 or its own code.
 * An operator's arguments are those of its schema, outputs included, then its result. A delegate's are
 * its inputs, then its outputs. If a function here fails, return what it did: the model's caller is then told why.
 */
struct rushlight_call;

/**
 * One method of a model, baked or loaded. It is constant, so any number of threads may share it.
 */
struct rushlight_plan;

/**
 * A plan with an arena to run in. One thread may use it at a time.
 */
struct rushlight_model {
  /**
   * Private.
   */
  size_t ready;
  size_t state[7];
};

/**
 * Why a call failed.
 */
struct rushlight_error {
  /**
   * For a person to read.
   */
  char message[160];
  /**
   * If the NPU faulted (-EIO) or timed out (-ETIMEDOUT), its STATUS register. Otherwise 0.
   */
  uint32_t npu_status;
  /**
   * And how many bytes of its command stream it had read.
   */
  uint32_t npu_position;
};

/**
 * An element type. The numbers are those of ExecuTorch's ScalarType.
 */
typedef int8_t rushlight_dtype;

/**
 * A tensor argument, as it is now. Its elements are dense, in its dim order.
 */
struct rushlight_tensor {
  rushlight_dtype dtype;
  size_t rank;
  uint32_t shape[8];
  uint8_t dim_order[8];
  size_t elements;
  /**
   * Only an output's may be written.
   */
  void *data;
};

#if defined(CONFIG_EXECUTORCH_LOAD)
/**
 * A file in memory.
 */
struct rushlight_file {
  const void *start;
  size_t bytes;
};
#endif

#if defined(CONFIG_EXECUTORCH_ETHOS_U)
/**
 * The NPU's PMU, totalled over every thread's jobs. The simulated NPU counts only jobs.
 */
struct rushlight_npu_counters {
  uint32_t jobs;
  /**
   * Of the NPU's clock, from the start of each job until it is idle.
   */
  uint64_t cycles;
  /**
   * For each event given to `rushlight_npu_count`, in that order.
   */
  uint64_t counts[8];
};
#endif

/**
 * What a plan expects of one input or output.
 */
struct rushlight_tensor_info {
  rushlight_dtype dtype;
  size_t rank;
  /**
   * PyTorch's shape, of `rank` sizes.
   */
  const uint32_t *shape;
  /**
   * The dimensions as they lie in memory, outermost first.
   */
  const uint8_t *dim_order;
  size_t elements;
  size_t bytes;
  /**
   * If set, an element `q` stands for `(q - zero_point) * scale`.
   */
  bool quantized;
  float scale;
  int32_t zero_point;
  /**
   * If set, the shape is the largest that the tensor can have.
   */
  bool dynamic;
};

/**
 * An input tensor, with its elements in the plan's dim order.
 */
struct rushlight_input {
  rushlight_dtype dtype;
  const void *data;
  size_t bytes;
};

/**
 * Room for an output tensor.
 */
struct rushlight_output {
  rushlight_dtype dtype;
  void *data;
  size_t bytes;
};

/**
 * A tensor's sizes, as PyTorch gives them.
 */
struct rushlight_shape {
  size_t rank;
  uint32_t sizes[8];
};

#define RUSHLIGHT_UINT8 0

#define RUSHLIGHT_INT8 1

#define RUSHLIGHT_INT16 2

#define RUSHLIGHT_INT32 3

#define RUSHLIGHT_INT64 4

#define RUSHLIGHT_FLOAT16 5

#define RUSHLIGHT_FLOAT32 6

#define RUSHLIGHT_FLOAT64 7

#define RUSHLIGHT_COMPLEX64 9

#define RUSHLIGHT_COMPLEX128 10

#define RUSHLIGHT_BOOL 11

#define RUSHLIGHT_BFLOAT16 15

#define RUSHLIGHT_UINT16 27

#define RUSHLIGHT_UINT32 28

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

#if defined(CONFIG_EXECUTORCH_HAS_MODEL)
/**
 * Readies the baked model's default method, in the arena that the build sized and placed. There is
 * one such arena: a second call returns -EBUSY.
 */
int rushlight_model_init_baked(struct rushlight_model *model, struct rushlight_error *error);
#endif

#if defined(CONFIG_EXECUTORCH_HAS_MODEL)
/**
 * The plan of a baked method, or NULL if there is none of that name. A NULL `method` means the
 * default one: `forward`, or else the first.
 */
const struct rushlight_plan *rushlight_baked_plan(const char *method);
#endif

/**
 * How many arguments there are, or 0 for NULL.
 */
size_t rushlight_call_count(const struct rushlight_call *call);

int rushlight_call_tensor(struct rushlight_call *call,
                          size_t index,
                          struct rushlight_tensor *tensor);

/**
 * Reads an integer or a bool.
 */
int rushlight_call_int(struct rushlight_call *call, size_t index, int64_t *value);

/**
 * Reads item `at` of a list of integers.
 */
int rushlight_call_int_item(struct rushlight_call *call, size_t index, size_t at, int64_t *value);

/**
 * Reads any number.
 */
int rushlight_call_double(struct rushlight_call *call, size_t index, double *value);

/**
 * Sets an output's shape. A dynamic output that is not resized has its largest.
 */
int rushlight_call_resize(struct rushlight_call *call,
                          size_t index,
                          const uint32_t *shape,
                          size_t rank);

/**
 * A delegate's compile spec of that key, or with a NULL `key` its payload. NULL if it has none.
 */
const void *rushlight_call_detail(const struct rushlight_call *call,
                                  const char *key,
                                  size_t *bytes);

#if defined(CONFIG_EXECUTORCH_LOAD)
/**
 * Verifies a .pte file, and sets `bytes` to the memory that `rushlight_load` needs for a method. A
 * NULL `method` means `forward`, or else the first. Returns -ENOEXEC if the file cannot be run.
 */
int rushlight_load_bytes(const void *file,
                         size_t file_bytes,
                         const char *method,
                         size_t *bytes,
                         struct rushlight_error *error);
#endif

#if defined(CONFIG_EXECUTORCH_LOAD)
/**
 * Verifies a .pte file and makes a plan for a method in `memory`. The weights stay in the file; unless
 * that is aligned to 4 bytes, each call copies them to the arena as it needs them. Neither may change
 * while the plan is used. On failure `plan` is set to NULL; -ENOEXEC means that the file cannot be run,
 * and -ENOMEM that `memory` is too small.
 */
int rushlight_load(const void *file,
                   size_t file_bytes,
                   const char *method,
                   void *memory,
                   size_t memory_bytes,
                   const struct rushlight_plan **plan,
                   struct rushlight_error *error);
#endif

#if defined(CONFIG_EXECUTORCH_LOAD)
/**
 * `rushlight_load_bytes`, for a .pte file followed by its .ptd files.
 */
int rushlight_load_files_bytes(const struct rushlight_file *files,
                               size_t file_count,
                               const char *method,
                               size_t *bytes,
                               struct rushlight_error *error);
#endif

#if defined(CONFIG_EXECUTORCH_LOAD)
/**
 * `rushlight_load`, for a .pte file followed by its .ptd files.
 */
int rushlight_load_files(const struct rushlight_file *files,
                         size_t file_count,
                         const char *method,
                         void *memory,
                         size_t memory_bytes,
                         const struct rushlight_plan **plan,
                         struct rushlight_error *error);
#endif

#if defined(CONFIG_EXECUTORCH_HAS_NAMED_MODELS)
/**
 * Readies the default method of the model that CONFIG_EXECUTORCH_MODELS calls `name`, in the arena that
 * the build gave it. Returns -ENOENT if there is no such model, and -EBUSY on a second call for one.
 * Models that share an arena may be run from any threads: each call waits for its turn.
 */
int rushlight_model_init_named(struct rushlight_model *model,
                               const char *name,
                               struct rushlight_error *error);
#endif

#if defined(CONFIG_EXECUTORCH_ETHOS_U)
/**
 * Sets the totals to zero, and counts these events in each later job: up to four on a U55 or U65, and
 * eight on a U85. Each is the number that Arm's manual gives it; <rushlight/npu.h> names some.
 */
int rushlight_npu_count(const uint16_t *events,
                        size_t event_count,
                        struct rushlight_error *error);
#endif

#if defined(CONFIG_EXECUTORCH_ETHOS_U)
/**
 * Reads the totals since `rushlight_npu_count`, or since boot. It waits for a running job.
 */
int rushlight_npu_read_counters(struct rushlight_npu_counters *counters,
                                struct rushlight_error *error);
#endif

#if (defined(CONFIG_EXECUTORCH_ETHOS_U) && defined(CONFIG_EXECUTORCH_ETHOS_U_SIMULATED))
/**
 * Has the simulated NPU stop its next job with these bits in STATUS, at this position in the stream.
 */
void rushlight_npu_inject_fault(uint32_t status,
                                uint32_t position);
#endif

#if (defined(CONFIG_EXECUTORCH_ETHOS_U) && defined(CONFIG_EXECUTORCH_ETHOS_U_SIMULATED))
/**
 * Has the simulated NPU hang at this position in its next job's stream, until it is reset.
 */
void rushlight_npu_inject_hang(uint32_t position);
#endif

/**
 * The size of the arena that `plan` runs in, or 0 for NULL.
 */
size_t rushlight_plan_arena_bytes(const struct rushlight_plan *plan);

/**
 * How much of the start of that arena must be left alone between calls, or 0 for NULL.
 */
size_t rushlight_plan_state_bytes(const struct rushlight_plan *plan);

/**
 * How many inputs `plan` takes, or 0 for NULL.
 */
size_t rushlight_plan_input_count(const struct rushlight_plan *plan);

/**
 * How many outputs `plan` gives, or 0 for NULL.
 */
size_t rushlight_plan_output_count(const struct rushlight_plan *plan);

/**
 * Describes an input. Returns -ENOENT if there is none at `index`.
 */
int rushlight_plan_input(const struct rushlight_plan *plan,
                         size_t index,
                         struct rushlight_tensor_info *info,
                         struct rushlight_error *error);

/**
 * Describes an output. Returns -ENOENT if there is none at `index`.
 */
int rushlight_plan_output(const struct rushlight_plan *plan,
                          size_t index,
                          struct rushlight_tensor_info *info,
                          struct rushlight_error *error);

/**
 * Readies `plan` to run in `arena`, which must be aligned to 4 bytes, or 32 for an NPU, and be left
 * alone for as long as `model` is used.
 */
int rushlight_model_init(struct rushlight_model *model,
                         const struct rushlight_plan *plan,
                         void *arena,
                         size_t arena_bytes,
                         struct rushlight_error *error);

/**
 * Gives the model's mutable buffers their initial values again, as initialising it did.
 */
int rushlight_model_reset(struct rushlight_model *model, struct rushlight_error *error);

/**
 * Turns to another method of the same program, in the same arena. Buffers that the export shared between
 * its methods keep their values, and the method's own are reset.
 */
int rushlight_model_switch_to(struct rushlight_model *model,
                              const struct rushlight_plan *plan,
                              struct rushlight_error *error);

/**
 * Runs one inference, with any dynamic input at its largest. It refuses an output that overlaps an
 * input or another output, and any tensor in the arena.
 */
int rushlight_model_run(struct rushlight_model *model,
                        const struct rushlight_input *inputs,
                        size_t input_count,
                        const struct rushlight_output *outputs,
                        size_t output_count,
                        struct rushlight_error *error);

/**
 * The same, with a shape for each input, and setting one for each output. An output needs room for its
 * largest shape, and is written densely from the start of that.
 */
int rushlight_model_run_shaped(struct rushlight_model *model,
                               const struct rushlight_input *inputs,
                               const struct rushlight_shape *input_shapes,
                               size_t input_count,
                               const struct rushlight_output *outputs,
                               struct rushlight_shape *output_shapes,
                               size_t output_count,
                               struct rushlight_error *error);

/**
 * The same, calling `cancels(context)` before each step, and before each instruction of a model with control
 * flow. Once that gives true it returns -ECANCELED: the outputs are incomplete, and the model's mutable
 * buffers are reset. Both arrays of shapes may be NULL together.
 */
int rushlight_model_run_cancellable(struct rushlight_model *model,
                                    const struct rushlight_input *inputs,
                                    const struct rushlight_shape *input_shapes,
                                    size_t input_count,
                                    const struct rushlight_output *outputs,
                                    struct rushlight_shape *output_shapes,
                                    size_t output_count,
                                    bool (*cancels)(void *context),
                                    void *context,
                                    struct rushlight_error *error);

#if defined(CONFIG_EXECUTORCH_UPDATE)
/**
 * The version of the model that runs.
 */
uint32_t rushlight_update_version(void);
#endif

#if defined(CONFIG_EXECUTORCH_UPDATE)
/**
 * Starts an update, with the header of a file from `rushlight sign`. Returns -EACCES if its signature
 * is wrong or its version is not higher, and -ENOMEM if the slot is too small. No interrupt may call
 * this or those that follow.
 */
int rushlight_update_begin(const void *header,
                           size_t bytes,
                           struct rushlight_error *error);
#endif

#if defined(CONFIG_EXECUTORCH_UPDATE)
/**
 * Stores any number of the file's bytes from `offset`, which follows the header or the last write, or
 * starts a later page. Repeating the last call does no harm. Returns -EIO if the flash fails.
 */
int rushlight_update_write(size_t offset,
                           const void *data,
                           size_t bytes,
                           struct rushlight_error *error);
#endif

#if defined(CONFIG_EXECUTORCH_UPDATE)
/**
 * For resuming: sets `end` to where the page at `offset` ends, and `crc32` to the CRC of what the slot
 * holds from `offset` to there.
 */
int rushlight_update_page(size_t offset,
                          size_t *end,
                          uint32_t *crc32,
                          struct rushlight_error *error);
#endif

#if defined(CONFIG_EXECUTORCH_UPDATE)
/**
 * Verifies the model, and switches the baked model's instance to it between two inferences. Returns -EIO
 * if its bytes are not those that were signed, -ENOMEM if it needs too much RAM, and -ENOEXEC if it does
 * not suit the firmware. The old model then stays.
 */
int rushlight_update_commit(struct rushlight_error *error);
#endif

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RUSHLIGHT_RUSHLIGHT_H */
