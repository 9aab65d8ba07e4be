/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "node.h"

#include <stdio.h>
#include <stdlib.h>


static const char *torusctl_status_link_state(const torusctl_link_t *link)
{
    if (link->index == 0) {
        return "missing";
    } else if (!link->is_up) {
        return "down";
    }

    return link->has_carrier ? "up" : "no carrier";
}

static void torusctl_status_ports(const torusctl_node_t *node)
{
    const torus_membership_t *membership = &node->record.membership;
    const struct rtnl_link_stats64 *counters;
    unsigned port;

    printf("%-4s  %-15s  %-10s %6s %14s %14s %8s  %s\n", "PORT", "INTERFACE",
           "STATE", "MTU", "BYTES OUT", "BYTES IN", "DROPS", "TO");
    torusctl_for_each_port(port, membership) {
        counters = &node->links[port].counters;
        printf("%-4s  %-15s  %-10s %6u %14llu %14llu %8llu  %s\n",
               torus_port_name(port), membership->ports[port],
               torusctl_status_link_state(&node->links[port]),
               node->links[port].mtu, (unsigned long long)counters->tx_bytes,
               (unsigned long long)counters->rx_bytes,
               (unsigned long long)(counters->tx_dropped +
                                    counters->rx_dropped),
               torusctl_node_name(node, torusctl_node_neighbor(node, port))
                       .text);
    }
}

static void torusctl_status_hosts(const torusctl_node_t *node, bool hosts_file)
{
    const torus_membership_t *membership = &node->record.membership;
    char coords[TORUS_SHAPE_TEXT_MAX];
    torusctl_text_t address;
    unsigned i;

    for (i = 0; i < torus_shape_nodes(&membership->shape); ++i) {
        if (node->names[i][0] == '\0') {
            continue;
        }

        address = torusctl_address_text(
                torus_membership_plain_address(membership, i));
        if (hosts_file) {
            printf("%s\t%s\n", address.text, node->names[i]);
        } else {
            printf("%-15s  %-8s  %s\n", address.text,
                   torus_shape_format_node(&membership->shape, i, coords),
                   node->names[i]);
        }
    }
}

static void torusctl_status_print(const torusctl_node_t *node)
{
    const torus_membership_t *membership = &node->record.membership;
    char dims[TORUS_SHAPE_TEXT_MAX];
    unsigned dim;

    printf("%s of the %s torus (",
           torusctl_node_name(node, membership->node).text,
           torus_shape_format(&membership->shape, dims));
    for (dim = 0; dim < membership->shape.ndims; ++dim) {
        printf("%s%s", (dim > 0) ? ", " : "",
               membership->shape.wrap[dim] ? "ring" : "line");
    }

    printf("), network %s/%u\n\n",
           torusctl_address_text(membership->network).text,
           membership->prefix_length);
    torusctl_status_ports(node);
    printf("\n%-15s  %-8s  %s\n", "PLAIN ADDRESS", "AT", "NODE");
    torusctl_status_hosts(node, false);
}

static int torusctl_status(int argc, char **argv)
{
    static const struct option options[] = {{"hosts", no_argument, NULL, 'H'},
                                            TORUSCTL_OPTION_HELP,
                                            {NULL}};
    bool hosts_file                      = false;
    torusctl_node_t node;

    while (torusctl_next_option(argc, argv, "", options) != -1) {
        hosts_file = true;
    }

    if (optind < argc) {
        return torusctl_usage_error("unexpected '%s'", argv[optind]);
    } else if (torusctl_node_load_joined(&node)) {
        return TORUSCTL_EXIT_FAILED;
    }

    if (hosts_file) {
        torusctl_status_hosts(&node, true);
    } else {
        torusctl_status_print(&node);
    }

    free(node.names);
    return TORUSCTL_EXIT_OK;
}

const torusctl_command_t torusctl_status_command = {
        .name    = "status",
        .summary = "show this node's ports and every node's address",
        .usage   = "[--hosts]",
        .help    = "Shows this node's place in the torus, the state and traffic of its ports, and\n"
                   "the plain addresses, for ssh and mpirun. Fails if no torus is up.\n"
                   "\n"
                   "  --hosts  print only the addresses, as lines for /etc/hosts\n",
        .example = "torusctl status --hosts | sudo tee -a /etc/hosts",
        .run     = torusctl_status};
