/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_GOSSIP_H_
#define TORUSCTL_GOSSIP_H_

/*
 * How watchers agree on which cables are dead. Each node numbers its own
 * reports, and tells its neighbours the latest it has of every node. They
 * travel in bare Ethernet frames, which only root at the other end of a cable
 * can send.
 */

#include "node.h"

typedef struct {
    const torusctl_node_t *node;
    int fd;
    uint8_t *dead;      /* By node, a bit for each port */
    uint32_t *versions; /* By node; 0 for one that never reported */
} torusctl_gossip_t;


int torusctl_gossip_init(torusctl_gossip_t *gossip,
                         const torusctl_node_t *node);

void torusctl_gossip_cleanup(torusctl_gossip_t *gossip);

/* These two return whether there is news to pass on. */
bool torusctl_gossip_report(torusctl_gossip_t *gossip, uint8_t dead);

bool torusctl_gossip_receive(torusctl_gossip_t *gossip);

void torusctl_gossip_send(const torusctl_gossip_t *gossip);

#endif
