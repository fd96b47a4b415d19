/* A backend of Zephyr's log that sends each message down the link. */

#include <zephyr/logging/log_backend.h>
#include <zephyr/logging/log_ctrl.h>
#include <zephyr/logging/log_output.h>
#include <zephyr/sys/cbprintf.h>

#include "live.h"

struct line {
	char text[160];
	size_t length;
};

static int append(int letter, void *context)
{
	struct line *line = context;

	if (line->length < sizeof(line->text)) {
		line->text[line->length++] = letter;
	}
	return letter;
}

static void process(const struct log_backend *const backend, union log_msg_generic *generic)
{
	struct log_msg *message = &generic->log;
	int16_t source = log_msg_get_source_id(message);
	struct line line = {.length = 0};
	size_t package_bytes, data_bytes;
	uint8_t *package = log_msg_get_package(message, &package_bytes);
	uint8_t *data = log_msg_get_data(message, &data_bytes);

	/* That is printk's, which belongs on the console. */
	if (log_msg_get_level(message) == LOG_LEVEL_NONE) {
		return;
	}
	if (source >= 0) {
		cbprintf((cbprintf_cb)append, &line, "%s: ",
			 log_source_name_get(log_msg_get_domain(message), source));
	}
	if (package_bytes > 0) {
		cbpprintf((cbprintf_cb)append, &line, package);
	}
	for (size_t index = 0; index < data_bytes; index++) {
		cbprintf((cbprintf_cb)append, &line, " %02x", data[index]);
	}
	rushlight_link_log(log_msg_get_level(message),
			   log_output_timestamp_to_us(log_msg_get_timestamp(message)) / USEC_PER_MSEC,
			   line.text, line.length);
}

static void dropped(const struct log_backend *const backend, uint32_t messages)
{
	rushlight_link_count_dropped(messages);
}

/* No thread runs after a panic, so its messages reach only the console. */
static void panic(const struct log_backend *const backend)
{
	log_backend_deactivate(backend);
}

static const struct log_backend_api api = {.process = process, .dropped = dropped, .panic = panic};

LOG_BACKEND_DEFINE(rushlight_link_backend, api, true);
