/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "steer.h"

#include "route.h"

#include <errno.h>
#include <stdlib.h>


typedef struct {
    uint16_t queue; /* The node in this place of the search's queue */
    uint16_t hops;
    uint8_t first_ports; /* A bit for each that starts a shortest path */
} torus_steer_node_t;


static void torus_steer_search(const torus_shape_t *shape, unsigned at,
                               const uint8_t *dead, torus_steer_node_t *nodes)
{
    unsigned head, tail, node, port;
    int next;

    nodes[0].queue = at;
    for (head = 0, tail = 1; head < tail; ++head) {
        node = nodes[head].queue;
        for (port = 0; port < TORUS_MAX_PORTS; ++port) {
            next = torus_shape_neighbor(shape, node, port);
            if ((next < 0) || (next == (int)at) ||
                (dead[node] & (1u << port)) ||
                (dead[next] & (1u << (port ^ 1)))) {
                continue;
            }

            if (nodes[next].hops == 0) {
                nodes[next].hops    = nodes[node].hops + 1;
                nodes[tail++].queue = next;
            }

            if (nodes[next].hops == (nodes[node].hops + 1)) {
                nodes[next].first_ports |= (node == at)
                                                   ? (1u << port)
                                                   : nodes[node].first_ports;
            }
        }
    }
}

int torus_steer(const torus_shape_t *shape, unsigned at, const uint8_t *dead,
                uint8_t *ports)
{
    unsigned count            = torus_shape_nodes(shape);
    torus_steer_node_t *nodes = calloc(count, sizeof(*nodes));
    torus_nic_path_t paths[TORUS_NIC_MAX_PATHS];
    unsigned node, choices;

    if (nodes == NULL) {
        return -ENOMEM;
    } else if (dead != NULL) {
        torus_steer_search(shape, at, dead, nodes);
    }

    for (node = 0; node < count; ++node) {
        torus_route_paths(shape, at, node, paths);
        choices     = nodes[node].first_ports;
        ports[node] = ((choices == 0) || (choices & (1u << paths[0].port)))
                              ? paths[0].port
                              : __builtin_ctz(choices);
    }

    ports[at] = TORUS_STEER_NO_PORT;
    free(nodes);
    return 0;
}
