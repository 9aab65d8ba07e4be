/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_REMOTE_H_
#define TORUSCTL_REMOTE_H_

/*
 * Runs torusctl on other hosts, which have it under the same prefix, and reads
 * its JSON. ssh hands its arguments to a shell and other launchers do not, so
 * arguments must be words that need no quoting; the rest goes by stdin.
 */

#include "options.h"
#include "output.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>


typedef struct {
    const char *host;
    pid_t pid;
    FILE *channel; /* Its stdin and stdout */
    int errors;    /* Holds its stderr */
    uint64_t deadline_ms;
} torusctl_remote_t;


/* "words" has spaces between. A failure shows when the remote is finished. */
void torusctl_remote_start(torusctl_remote_t *remote,
                           const torusctl_options_t *options, unsigned host,
                           const char *words);

void torusctl_remote_write(torusctl_remote_t *remote, const char *input);

/* The next line that is a JSON object, or NULL. */
json_t *torusctl_remote_read(torusctl_remote_t *remote);

/* Ends its input, and returns its last report; or says why there is none, and
 * returns NULL. */
json_t *torusctl_remote_finish(torusctl_remote_t *remote);

/* Finishes one for each host. The array has null for a host that failed. */
json_t *torusctl_remotes_finish(torusctl_remote_t *remotes, unsigned count,
                                unsigned *failed_p);

/* The same, after starting one command on all hosts at once. */
json_t *torusctl_remotes_ask(const torusctl_options_t *options,
                             const char *words, unsigned *failed_p);

#endif
