/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_CHECK_H_
#define TORUSCTL_CHECK_H_

/*
 * The stages of "torusctl check". Each prints the faults it finds, and passes
 * over what an earlier one has explained.
 */

#include "nameplate.h"
#include "node.h"

/* Probes are repeated, so that a lost packet is no fault. */
#define TORUSCTL_CHECK_TRIES   5
#define TORUSCTL_CHECK_WAIT_MS 40


typedef struct {
    torusctl_nameplate_t plate;
    bool works;        /* It leads to the right node, and has its routes */
    bool ends_transit; /* That node is known not to forward */
} torusctl_check_port_t;


typedef struct {
    torusctl_node_t node;
    torusctl_check_port_t ports[TORUS_MAX_PORTS];
    int arp_fd;
    int echo_fd;
    unsigned faults;
} torusctl_check_t;


void torusctl_check_fault(torusctl_check_t *check, const char *format, ...)
        __attribute__((format(printf, 2, 3)));

/* An address of "dest" that its neighbour "at" reaches by the given port. */
uint32_t torusctl_check_address_via(const torus_membership_t *membership,
                                    unsigned at, unsigned port, unsigned dest);

void torusctl_check_cable(torusctl_check_t *check, unsigned port);

void torusctl_check_forwarding(torusctl_check_t *check);

void torusctl_check_paths(torusctl_check_t *check);

#endif
