/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_config.h"

#include "output.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>


/* clang-format off */
static const torusctl_command_t *const torusctl_commands[] = {
        &torusctl_env_command,
        &torusctl_run_command,
        &torusctl_discover_command,
        &torusctl_up_command,
        &torusctl_down_command,
        &torusctl_check_command,
        &torusctl_status_command,
        &torusctl_top_command,
        &torusctl_ping_command,
        &torusctl_route_command,
        &torusctl_draw_command,
        &torusctl_map_command,
        &torusctl_doctor_command,
        &torusctl_driver_command,
        NULL,
};
/* clang-format on */

static const torusctl_command_t *torusctl_command;

/* "torusctl up": starts every message, getopt's too. */
static char torusctl_title[32] = "torusctl";


static void torusctl_print_error(const char *format, va_list args)
{
    torusctl_progress_end();
    fflush(stdout);
    fprintf(stderr, "%s: ", torusctl_title);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
}

static void torusctl_print_usage(FILE *stream)
{
    const char *usage = (torusctl_command != NULL) ? torusctl_command->usage
                                                   : "COMMAND [OPTION]...";

    fprintf(stream, "Usage: %s%s%s\n", torusctl_title, *usage ? " " : "",
            usage);
}

static int torusctl_suggest_help(void)
{
    torusctl_print_usage(stderr);
    fprintf(stderr, "Try '%s --help'.\n", torusctl_title);
    return TORUSCTL_EXIT_USAGE;
}

static void torusctl_print_help(void)
{
    const torusctl_command_t *const *command;

    torusctl_print_usage(stdout);
    if (torusctl_command != NULL) {
        printf("\n%s\nExample:\n  %s\n", torusctl_command->help,
               torusctl_command->example);
        return;
    }

    printf("\nSets up a torus interconnect and runs jobs on it.\n\nCommands:\n");
    for (command = torusctl_commands; *command != NULL; ++command) {
        printf("  %-9s %s\n", (*command)->name, (*command)->summary);
    }

    printf("\n'torusctl COMMAND --help' shows a command's options and an example.\n");
}

int torusctl_error(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    torusctl_print_error(format, args);
    va_end(args);
    return TORUSCTL_EXIT_FAILED;
}

int torusctl_usage_error(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    torusctl_print_error(format, args);
    va_end(args);
    return torusctl_suggest_help();
}

int torusctl_report(int error, const char *format, ...)
{
    char action[128];
    va_list args;

    if (error == 0) {
        return TORUSCTL_EXIT_OK;
    }

    va_start(args, format);
    vsnprintf(action, sizeof(action), format, args);
    va_end(args);
    return torusctl_error("cannot %s: %s", action, strerror(-error));
}

static void *torusctl_alloc_json(size_t size)
{
    return torusctl_alloc(1, size);
}

int torusctl_next_option(int argc, char **argv, const char *short_options,
                         const struct option *options)
{
    char *name = argv[0];
    char with_help[64];
    int option;

    snprintf(with_help, sizeof(with_help), "%sh", short_options);
    argv[0] = torusctl_title;
    option  = getopt_long(argc, argv, with_help, options, NULL);
    argv[0] = name;

    if (option == 'h') {
        torusctl_print_help();
        exit(TORUSCTL_EXIT_OK);
    } else if (option == '?') {
        exit(torusctl_suggest_help());
    }

    return option;
}

int torusctl_no_arguments(int argc, char **argv)
{
    static const struct option options[] = {TORUSCTL_OPTION_HELP, {NULL}};

    torusctl_next_option(argc, argv, "", options);
    return (optind < argc)
                   ? torusctl_usage_error("unexpected '%s'", argv[optind])
                   : TORUSCTL_EXIT_OK;
}

static int torusctl_dispatch(int argc, char **argv)
{
    const torusctl_command_t *const *command;

    for (command = torusctl_commands; *command != NULL; ++command) {
        if (!strcmp(argv[0], (*command)->name)) {
            torusctl_command = *command;
            snprintf(torusctl_title, sizeof(torusctl_title), "torusctl %s",
                     argv[0]);
            optind = 0; /* Restarts getopt */
            return torusctl_command->run(argc, argv);
        }
    }

    return torusctl_usage_error("no such command: %s", argv[0]);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"version", no_argument, NULL, 'V'},
                                            TORUSCTL_OPTION_HELP,
                                            {NULL}};
    int status;

    if (torusctl_next_option(argc, argv, "+V", options) == 'V') {
        puts("torusctl (" PACKAGE_NAME ") " PACKAGE_VERSION);
        return TORUSCTL_EXIT_OK;
    } else if (optind == argc) {
        return torusctl_usage_error("which command?");
    }

    json_set_alloc_funcs(torusctl_alloc_json, free);
    status = torusctl_dispatch(argc - optind, argv + optind);
    if ((fflush(stdout) != 0) || ferror(stdout)) {
        return torusctl_error("cannot write the output: %m");
    }

    return status;
}
