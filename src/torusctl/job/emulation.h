/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_EMULATION_H_
#define TORUSCTL_EMULATION_H_

#include <nic/emu/emu.h>

/* The options of "torusctl run" as they were typed, or NULL. */
typedef struct {
    const char *shape;
    const char *wrap;
    const char *name;
    const char *rate;
    const char *latency;
    const char *loss;
    bool lossless;
    const char **cuts; /* Ends with NULL */
} torusctl_emulation_t;


/* Makes or joins the torus. Returns an exit code, and has reported a failure.
 */
int torusctl_emulation_start(const torusctl_emulation_t *options,
                             torus_emu_t **emu_p);

#endif
