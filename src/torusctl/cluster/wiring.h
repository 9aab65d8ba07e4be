/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_WIRING_H_
#define TORUSCTL_WIRING_H_

/* The cables that discover has found, and what they make. */

#include "options.h"
#include "output.h"

#include <topology/fabric_file.h>
#include <topology/recognize.h>

/* Twice what a 3-D torus has. */
#define TORUSCTL_MAX_CABLES (TORUSCTL_MAX_HOSTS * TORUS_MAX_PORTS)


/* Its texts point into the hosts' reports. */
typedef struct {
    unsigned hosts;
    const char *names[TORUSCTL_MAX_HOSTS];
    const json_t *reports;

    unsigned count;
    torus_cable_t cables[TORUSCTL_MAX_CABLES];
    const char *ends[TORUSCTL_MAX_CABLES][2]; /* The ports' names */

    /* The nearest shape, and the host and ports of each of its nodes. A port is
     * NULL where its cable is missing. */
    torus_shape_t shape;
    unsigned host_at[TORUSCTL_MAX_HOSTS];
    const char *ports[TORUSCTL_MAX_HOSTS][TORUS_MAX_PORTS];
    bool fits[TORUSCTL_MAX_CABLES];
} torusctl_wiring_t;


/* Takes a report of listen.h for each host. Returns an exit code. */
int torusctl_wiring_init(torusctl_wiring_t *wiring,
                         const torusctl_options_t *options,
                         const json_t *reports);

/* Finds the nearest shape, or lays the wanted one over the cables. Returns
 * false if it is too far from them. */
bool torusctl_wiring_fit(torusctl_wiring_t *wiring,
                         const torus_shape_t *wanted);

/* A port of the host that has no cable, if there is just one; or NULL. */
const char *torusctl_wiring_spare(const torusctl_wiring_t *wiring,
                                  unsigned host);

/* advice.c: a fault for each cable to move, add or remove. */
void torusctl_wiring_advise(const torusctl_wiring_t *wiring,
                            torusctl_findings_t *findings);

void torusctl_wiring_write(const torusctl_wiring_t *wiring, FILE *stream);

#endif
