/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_VIEW_H_
#define TORUSCTL_VIEW_H_

/* The torus that a command looks at: this node's cabled one, or an emulated. */

#include "node/node.h"

#include <nic/emu/emu.h>


typedef struct {
    torus_shape_t shape;
    unsigned self;        /* Node 0 of an emulated torus */
    bool one_route;       /* Emulated hardware that has no planes */
    torus_emu_t *emu;     /* NULL on cables */
    torusctl_node_t node; /* On cables */
} torusctl_view_t;


/* Without a name, it is the emulated torus that the process runs on, or else
 * the cabled one. Returns an exit code. */
int torusctl_view_open(torusctl_view_t *view, const char *emulator);

void torusctl_view_close(torusctl_view_t *view);

/* Whether that would be an emulated torus. */
bool torusctl_view_is_emulated(const char *emulator);

/* Empty on an emulated torus, and where the fabric file names none. */
const char *torusctl_view_host(const torusctl_view_t *view, unsigned node);

/* "1,0" */
torusctl_text_t torusctl_view_at(const torusctl_view_t *view, unsigned node);

/* "beta (1,0)" */
torusctl_text_t torusctl_view_name(const torusctl_view_t *view, unsigned node);

/* By host name or coordinate. Returns an exit code. */
int torusctl_view_find(const torusctl_view_t *view, const char *text,
                       unsigned *node_p);

/* Steps through the ports with a cable that can be seen from here: all of an
 * emulated torus, or this node's. Start with *end_p at -1; the node is then
 * *end_p / TORUS_MAX_PORTS, and the port the remainder. */
bool torusctl_view_next_end(const torusctl_view_t *view, int *end_p);

#endif
