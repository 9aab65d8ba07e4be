/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_NODE_H_
#define UCT_TORUS_NODE_H_

/*
 * Where a process is. A node is a kernel, a network namespace and, on an
 * emulated torus, a coordinate: only processes of one node share memory.
 */

#include "torus_compat.h"

#include <base/crowd.h>
#include <nic/emu/emu.h>


typedef struct {
    torus_emu_t *emu; /* NULL unless the torus is emulated */
    uint64_t host_id;
    unsigned index; /* On the emulated torus */
    int per_worker; /* Each worker takes its own index */
} uct_torus_node_t;


/* Takes the settings EMULATOR and NODE. */
ucs_status_t uct_torus_node_init(uct_torus_node_t *node, const char *emulator,
                                 const char *place);

void uct_torus_node_cleanup(uct_torus_node_t *node);

/* Equal for the processes that may map each other's memory. */
uint64_t uct_torus_node_id(const uct_torus_node_t *node);

/* What the interfaces of one worker share. */
typedef struct {
    uct_worker_tl_data_t super;
    unsigned index; /* On the emulated torus */
    torus_crowd_t crowd;
} uct_torus_seat_t;

ucs_status_t uct_torus_seat_get(uct_torus_node_t *node,
                                uct_priv_worker_t *worker,
                                uct_torus_seat_t **seat_p);

void uct_torus_seat_put(uct_torus_seat_t *seat);

#endif
