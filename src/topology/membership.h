/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_MEMBERSHIP_H_
#define TORUS_MEMBERSHIP_H_

/*
 * This node's place in a cabled torus: what "torusctl up" leaves for ranks,
 * one record for each network namespace.
 *
 * The torus's network is cut into eight equal blocks: the plain addresses, one
 * block for each plane, and one that no node has. Node n is address n + 1 of a
 * block. A packet travels in the plane of its destination address, so an ICMP
 * answer comes back in the plane of the source address, by other cables.
 */

#include "shape.h"

#include <net/if.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TORUS_ADDRESS_BLOCKS 8

/* Of every port: "up" insists on it, and the UDP driver counts on it. */
#define TORUS_MIN_MTU 1280

/* All that an IP packet's time to live allows. */
#define TORUS_MAX_HOPS 255


typedef struct {
    uint64_t fabric_id; /* Equal on nodes that read the same fabric */
    uint64_t file_id;   /* The same, but it also covers interface names */
    torus_shape_t shape;
    unsigned node;
    uint32_t network; /* First address, in host order */
    unsigned prefix_length;
    /* Empty where there is no cable */
    char ports[TORUS_MAX_PORTS][IF_NAMESIZE];
} torus_membership_t;


/* Returns 0, -ENOENT where no torus is up, or another negated errno. */
int torus_membership_read(torus_membership_t *membership);

/* A node's IPv4 address in a plane, in host order. */
uint32_t torus_membership_address(const torus_membership_t *membership,
                                  unsigned node, unsigned plane);

/* Its address on shortest paths, for ssh and launchers. */
uint32_t torus_membership_plain_address(const torus_membership_t *membership,
                                        unsigned node);

/* An address of the network that no node has. */
uint32_t torus_membership_vacant_address(const torus_membership_t *membership);

/* Whether an address is in the network. */
bool torus_membership_covers(const torus_membership_t *membership,
                             uint32_t address);

/* "beta (1,0)". Slow: for error messages. */
void torus_membership_node_name(const torus_membership_t *membership,
                                unsigned node, char *name, size_t max);

#ifdef __cplusplus
}
#endif

#endif
