/* The shell's "rushlight" commands. */

#include <zephyr/shell/shell.h>

#include "live.h"

BUILD_ASSERT(CONFIG_SHELL_STACK_SIZE >= RUSHLIGHT_SERVER_STACK_BYTES,
	     "The shell runs the model, so CONFIG_SHELL_STACK_SIZE must be 2048 more than the "
	     "model's " STRINGIFY(RUSHLIGHT_STACK_BYTES));

static void print(const void *shell, const char *text, size_t length)
{
	shell_fprintf(shell, SHELL_NORMAL, "%.*s", (int)length, text);
}

static int model(const struct shell *shell, size_t argc, char **argv)
{
	rushlight_shell_model(print, shell);
	return 0;
}

static int run(const struct shell *shell, size_t argc, char **argv)
{
	int error = 0;
	long count = argc > 1 ? shell_strtol(argv[1], 10, &error) : 1;

	if (error != 0 || count < 1) {
		shell_error(shell, "%s is not a number of calls", argv[1]);
		return -EINVAL;
	}
	while (count-- > 0) {
		if (!rushlight_shell_run(print, shell)) {
			return -EIO;
		}
	}
	return 0;
}

static int stats(const struct shell *shell, size_t argc, char **argv)
{
	rushlight_shell_stats(print, shell);
	return 0;
}

SHELL_STATIC_SUBCMD_SET_CREATE(
	rushlight_commands, SHELL_CMD_ARG(model, NULL, "Show the model and its tensors", model, 1, 0),
	SHELL_CMD_ARG(run, NULL, "[COUNT] Run it on the host's last inputs, or on zeros", run, 1, 1),
	SHELL_CMD_ARG(stats, NULL, "Show the counts and the times of all its calls", stats, 1, 0),
	SHELL_SUBCMD_SET_END);

SHELL_CMD_REGISTER(rushlight, &rushlight_commands, "The PyTorch model", NULL);
