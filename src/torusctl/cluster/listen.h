/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_LISTEN_H_
#define TORUSCTL_LISTEN_H_

/*
 * One host's part in "torusctl discover". It announces itself on its ports,
 * prints {} once they have a carrier or the wait is over, and goes on until
 * stdin ends. Then it puts the ports back as they were, and prints
 *
 *     {"name": HOST NAME, "identity": TEXT,
 *      "ports": [{"name": PORT, "heard": [{"host": N, "port": PORT}...]}...]}
 *
 * Of any two hosts, the one that started first hears the other.
 */

#include <stdint.h>


typedef struct {
    uint32_t run; /* Tells this discovery's frames from another's */
    uint32_t host;
    double wait;          /* Seconds */
    const char *patterns; /* Of the ports' names, with commas between */
} torusctl_listen_params_t;


/* Returns an exit code. */
int torusctl_listen(const torusctl_listen_params_t *params);

#endif
