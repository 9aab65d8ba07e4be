/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_OPTIONS_H_
#define TORUSCTL_OPTIONS_H_

/* The options that several commands take, and their lines of help. */

#include "torusctl.h"

/* clang-format off */
#define TORUSCTL_OPTION_JSON     {"json", no_argument, NULL, 'J'}
#define TORUSCTL_OPTION_EMULATOR {"emulator", required_argument, NULL, 'E'}
#define TORUSCTL_OPTIONS_HOSTS   {"launcher", required_argument, NULL, 'L'}, \
                                 {"sudo", no_argument, NULL, 'S'}
/* clang-format on */

#define TORUSCTL_HELP_JSON "  --json              report as JSON\n"
#define TORUSCTL_HELP_EMULATOR \
    "  --emulator NAME     the emulated torus of 'torusctl run --name NAME'\n"
#define TORUSCTL_HELP_HOSTS \
    "  --launcher COMMAND  reaches a host, as COMMAND HOST PROGRAM... (default:\n" \
    "                      $TORUS_LAUNCHER, or ssh)\n" \
    "  --sudo              use 'sudo -n' on the hosts\n"

/* Each has a process and two descriptors here. */
#define TORUSCTL_MAX_HOSTS 256


typedef struct {
    bool json;
    const char *emulator;
    const char *launcher;
    bool sudo;
    unsigned host_count;
    const char *hosts[TORUSCTL_MAX_HOSTS];
} torusctl_options_t;


/* Notes those above, and returns the next option of another kind, or -1. */
int torusctl_options_next(torusctl_options_t *common, int argc, char **argv,
                          const struct option *options);

/* Takes the remaining arguments as hosts, also from lists with commas. Returns
 * an exit code. */
int torusctl_options_take_hosts(torusctl_options_t *common, int argc,
                                char **argv);

/* The present option's value. Exits if it is not within the range. */
double torusctl_option_number(const char *name, double min, double max);

unsigned torusctl_option_count(const char *name, unsigned max);

/* "alpha", from "root@alpha". */
const char *torusctl_host_name(const char *host);

#endif
