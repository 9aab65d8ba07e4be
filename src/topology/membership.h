/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_MEMBERSHIP_H_
#define TORUS_MEMBERSHIP_H_

/*
 * This node's place in a cabled torus: what "torusctl up" leaves for ranks,
 * one record for each network namespace.
 */

#include "shape.h"

#include <net/if.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    uint64_t fabric_id; /* Equal on nodes that read the same fabric */
    torus_shape_t shape;
    unsigned node;
    uint32_t network; /* First address, in host order */
    char ports[TORUS_MAX_PORTS]
              [IF_NAMESIZE]; /* Empty where there is no cable */
} torus_membership_t;


/* Returns 0, -ENOENT where no torus is up, or another negated errno. */
int torus_membership_read(torus_membership_t *membership);

/* A node's IPv4 address in a plane, in host order. */
uint32_t torus_membership_address(const torus_membership_t *membership,
                                  unsigned node, unsigned plane);

/* "beta (1,0)". Slow: for error messages. */
void torus_membership_node_name(const torus_membership_t *membership,
                                unsigned node, char *name, size_t max);

#ifdef __cplusplus
}
#endif

#endif
