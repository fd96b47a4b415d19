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

/**
 * One method of a model, baked or loaded. It is constant, so any number of threads may share it.
 */
struct rushlight_plan;

/**
 * A plan with an arena to run in. One thread may use it at a time.
 */
struct rushlight_model {
  /**
   * Private. Zero means not initialised.
   */
  size_t ready;
  size_t state[7];
};

/**
 * Why a call failed, for a person to read.
 */
struct rushlight_error {
  char message[160];
};

/**
 * An element type. The numbers are those of ExecuTorch's ScalarType.
 */
typedef int8_t rushlight_dtype;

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

#define RUSHLIGHT_UINT8 0

#define RUSHLIGHT_INT8 1

#define RUSHLIGHT_INT16 2

#define RUSHLIGHT_INT32 3

#define RUSHLIGHT_INT64 4

#define RUSHLIGHT_FLOAT16 5

#define RUSHLIGHT_FLOAT32 6

#define RUSHLIGHT_FLOAT64 7

#define RUSHLIGHT_BOOL 11

#define RUSHLIGHT_BFLOAT16 15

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
 * Verifies a .pte file and makes a plan for a method in `memory`. The weights stay in the file, which
 * must be aligned to 16 bytes. Neither may change while the plan is used. On failure `plan` is set to
 * NULL; -ENOEXEC means that the file cannot be run, and -ENOMEM that `memory` is too small.
 */
int rushlight_load(const void *file,
                   size_t file_bytes,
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

/**
 * The size of the arena that `plan` runs in, or 0 for NULL.
 */
size_t rushlight_plan_arena_bytes(const struct rushlight_plan *plan);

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
 * Readies `plan` to run in `arena`, which must be aligned to 4 bytes and be left alone for as long
 * as `model` is used.
 */
int rushlight_model_init(struct rushlight_model *model,
                         const struct rushlight_plan *plan,
                         void *arena,
                         size_t arena_bytes,
                         struct rushlight_error *error);

/**
 * Runs one inference. No output may overlap an input, another output or the arena.
 */
int rushlight_model_run(struct rushlight_model *model,
                        const struct rushlight_input *inputs,
                        size_t input_count,
                        const struct rushlight_output *outputs,
                        size_t output_count,
                        struct rushlight_error *error);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RUSHLIGHT_RUSHLIGHT_H */
