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
#include <nic/loader.h>


typedef struct {
    char *nic;
    uint64_t ignored; /* Older versions of UCX set only its low half */
    char *emulator;
    char *place;
} uct_torus_node_config_t;


typedef struct {
    torus_driver_t driver; /* Not attached if there is no fabric */
    unsigned ignored;      /* Of its abilities */
    uint64_t host_id;
    unsigned index; /* On the emulated torus */
    int per_worker; /* Each worker takes its own index */
} uct_torus_node_t;


ucs_status_t uct_torus_node_init(uct_torus_node_t *node,
                                 const uct_torus_node_config_t *config);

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

ucs_status_t uct_torus_node_open_nic(const uct_torus_node_t *node,
                                     const uct_torus_seat_t *seat,
                                     torus_nic_t **nic_p);

#endif
