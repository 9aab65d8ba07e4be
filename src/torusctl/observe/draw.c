/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "sample.h"

#include <string.h>


static bool torusctl_draw_is_idle(const json_t *sample)
{
    const json_t *job;

    torusctl_json_for_each(job, json_object_get(sample, "jobs")) {
        if (torusctl_json_number(job, "tx_rate") > 0) {
            return false;
        }
    }

    return true;
}

/* The file is opened last, so that a failure leaves an earlier picture. */
static int torusctl_draw_save(const json_t *sample, const char *key,
                              const char *path)
{
    bool to_stdout = !strcmp(path, "-");
    FILE *stream;

    if (torusctl_sample_draw(sample, key, NULL)) {
        return TORUSCTL_EXIT_FAILED;
    } else if (to_stdout) {
        return torusctl_sample_draw(sample, key, stdout);
    }

    stream = torusctl_file_create(path);
    if (stream == NULL) {
        return TORUSCTL_EXIT_FAILED;
    }

    torusctl_sample_draw(sample, key, stream);
    if (torusctl_file_close(stream, path)) {
        return TORUSCTL_EXIT_FAILED;
    }

    printf("Wrote %s\n", path);
    return TORUSCTL_EXIT_OK;
}

static int torusctl_draw(int argc, char **argv)
{
    static const struct option options[] = {{"output", required_argument, NULL,
                                             'o'},
                                            {"total", no_argument, NULL, 't'},
                                            {"interval", required_argument,
                                             NULL, 'i'},
                                            TORUSCTL_OPTIONS_HOSTS,
                                            TORUSCTL_OPTION_EMULATOR,
                                            TORUSCTL_OPTION_HELP,
                                            {NULL}};
    double seconds                       = TORUSCTL_SAMPLE_SECONDS;
    const char *path                     = "torus.svg";
    torusctl_options_t common            = {0};
    bool total                           = false;
    int option, status;
    json_t *sample;

    while ((option = torusctl_options_next(&common, argc, argv, options)) !=
           -1) {
        path = (option == 'o') ? optarg : path;
        total |= option == 't';
        seconds = (option == 'i') ? torusctl_sample_interval() : seconds;
    }

    if (torusctl_options_take_hosts(&common, argc, argv)) {
        return TORUSCTL_EXIT_USAGE;
    }

    sample = torusctl_sample_take(&common, seconds);
    if (sample == NULL) {
        return TORUSCTL_EXIT_FAILED;
    }

    total |= torusctl_draw_is_idle(sample);
    status = torusctl_draw_save(sample, total ? "tx_bytes" : "tx_rate", path);
    return torusctl_sample_finish(sample) || status;
}

const torusctl_command_t torusctl_draw_command = {
        .name    = "draw",
        .summary = "draw the torus, with its load and its faults",
        .usage   = "[OPTION]... [HOST]...",
        .help    = "Writes an SVG picture. Each half of a cable is coloured by what the node at that\n"
                   "end sends into it, and faults are marked. On cables, list the hosts to see more\n"
                   "than this node's ports.\n"
                   "\n"
                   "  --output FILE       to write or replace; - is stdout (default: torus.svg)\n"
                   "  --total             colour by all bytes so far, as it does when no job sends\n"
                   "  --interval SECONDS  over which rates are taken (default: 0.25)\n" TORUSCTL_HELP_HOSTS
                        TORUSCTL_HELP_EMULATOR,
        .example = "torusctl draw --output torus.svg alpha beta gamma",
        .run     = torusctl_draw};
