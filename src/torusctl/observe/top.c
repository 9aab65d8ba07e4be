/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "sample.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#define TORUSCTL_TOP_CLEAR "\033[H\033[J"

/* The title, the headings and the blank lines. */
#define TORUSCTL_TOP_FRAME_ROWS 8

/* However small the terminal: one node's. */
#define TORUSCTL_TOP_MIN_PORTS TORUS_MAX_PORTS


static void torusctl_top_show(const json_t *sample)
{
    int jobs        = (int)json_array_size(json_object_get(sample, "jobs"));
    size_t max_rows = SIZE_MAX;
    struct winsize screen;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0) {
        fputs(TORUSCTL_TOP_CLEAR, stdout);
        max_rows = MAX(screen.ws_row - TORUSCTL_TOP_FRAME_ROWS - jobs,
                       TORUSCTL_TOP_MIN_PORTS);
    }

    torusctl_sample_print_title(sample);
    torusctl_sample_print_jobs(sample);
    torusctl_sample_print_ports(sample, max_rows);
    putchar('\n');
}

static int torusctl_top(int argc, char **argv)
{
    static const struct option options[] = {{"count", required_argument, NULL,
                                             'c'},
                                            {"interval", required_argument,
                                             NULL, 'i'},
                                            TORUSCTL_OPTIONS_HOSTS,
                                            TORUSCTL_OPTION_EMULATOR,
                                            TORUSCTL_OPTION_JSON,
                                            TORUSCTL_OPTION_HELP,
                                            {NULL}};
    torusctl_options_t common            = {0};
    unsigned count                       = UINT_MAX;
    double seconds                       = 1;
    json_t *sample;
    int option, status;

    while ((option = torusctl_options_next(&common, argc, argv, options)) !=
           -1) {
        if (option == 'c') {
            count = torusctl_option_count("count", INT_MAX);
        } else {
            seconds = torusctl_sample_interval();
        }
    }

    if (torusctl_options_take_hosts(&common, argc, argv)) {
        return TORUSCTL_EXIT_USAGE;
    }

    do {
        sample = torusctl_sample_take(&common, seconds);
        if (sample == NULL) {
            return TORUSCTL_EXIT_FAILED;
        }

        (common.json ? torusctl_json_print : torusctl_top_show)(sample);
        status = torusctl_sample_finish(sample);
    } while ((fflush(stdout) == 0) && (--count > 0));

    return status;
}

const torusctl_command_t torusctl_top_command = {
        .name    = "top",
        .summary = "watch the traffic of jobs and ports",
        .usage   = "[OPTION]... [HOST]...",
        .help    = "Shows the jobs and ports of 'torusctl status' until you press Ctrl-C. If the\n"
                   "ports do not all fit on the screen, the faulty and the busiest come first.\n"
                   "\n"
                   "  --interval SECONDS  between two screens (default: 1)\n"
                   "  --count N           stop after so many\n" TORUSCTL_HELP_HOSTS
                        TORUSCTL_HELP_EMULATOR TORUSCTL_HELP_JSON,
        .example = "torusctl top alpha beta gamma",
        .run     = torusctl_top};
