/* What passes between rust/src/live and C. */

#ifndef RUSHLIGHT_LIVE_H
#define RUSHLIGHT_LIVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rushlight/model.h>
#include <zephyr/sys/atomic.h>

#include "model_name.h"

/* Beside the model's own, a call for the host or the shell has its tensors and a frame. */
#define RUSHLIGHT_SERVER_STACK_BYTES (RUSHLIGHT_STACK_BYTES + 2048)

/* live.c. `which` is a `Lock` of rust/src/live/glue.rs. */
void rushlight_glue_lock(size_t which);
void rushlight_glue_unlock(size_t which);
uint32_t rushlight_glue_cycles(void);
void rushlight_glue_log_failure(const char *cause);

struct rushlight_glue_identity {
	const char *model;
	const char *board;
	uint32_t cycles_per_second;
};

void rushlight_glue_identify(struct rushlight_glue_identity *identity);

/* link.c. Queues a message whole, or gives false. It never waits, and an interrupt may call it. */
bool rushlight_glue_enqueue(const uint8_t *message, uint8_t length);
void rushlight_glue_add(atomic_t *total, uint32_t amount);
/* Gives the length of the oldest message, or 0. */
uint8_t rushlight_glue_dequeue(uint8_t message[UINT8_MAX]);

/* link_uart.c or link_rtt.c. Opening gives 0 or a negative errno. */
int rushlight_glue_link_open(void);
/* Each of these is for one thread at a time, and sleeps: until all is taken, or until some has come. */
void rushlight_glue_link_write(const uint8_t *bytes, size_t length);
size_t rushlight_glue_link_read(uint8_t *bytes, size_t room);

/* In Rust. */
void rushlight_link_flush(void);
void rushlight_link_serve(void);
void rushlight_link_log(uint8_t level, uint32_t milliseconds, const char *text, size_t length);
void rushlight_link_count_dropped(uint32_t messages);

typedef void (*rushlight_print)(const void *context, const char *text, size_t length);
void rushlight_shell_model(rushlight_print print, const void *context);
bool rushlight_shell_run(rushlight_print print, const void *context);
void rushlight_shell_stats(rushlight_print print, const void *context);

#endif
