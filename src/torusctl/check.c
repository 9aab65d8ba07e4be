/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "check.h"

#include "echo.h"
#include "wire.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>


void torusctl_check_fault(torusctl_check_t *check, const char *format, ...)
{
    va_list args;

    ++check->faults;
    fputs("FAULT  ", stdout);
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
}

static int torusctl_check_node(torusctl_check_t *check)
{
    const torus_membership_t *membership = &check->node.record.membership;
    unsigned port;

    torusctl_for_each_port(port, membership) {
        torusctl_check_cable(check, port);
    }

    torusctl_check_forwarding(check);
    torusctl_check_paths(check);
    if (check->faults == 0) {
        return TORUSCTL_EXIT_OK;
    }

    return torusctl_error(
            "%u fault%s seen from %s", check->faults,
            (check->faults == 1) ? "" : "s",
            torusctl_node_name(&check->node, membership->node).text);
}

static int torusctl_check(int argc, char **argv)
{
    torusctl_check_t check = {0};
    int status             = TORUSCTL_EXIT_FAILED;

    if (torusctl_no_arguments(argc, argv)) {
        return TORUSCTL_EXIT_USAGE;
    } else if (geteuid() != 0) {
        return torusctl_error("this needs root");
    } else if (torusctl_node_load_joined(&check.node)) {
        return TORUSCTL_EXIT_FAILED;
    }

    setlinebuf(stdout);
    check.arp_fd = torusctl_wire_open(ETH_P_ARP);
    if (check.arp_fd < 0) {
        goto out_free_names;
    }

    check.echo_fd = torusctl_echo_open();
    if (check.echo_fd < 0) {
        goto out_close_arp;
    }

    status = torusctl_check_node(&check);

    close(check.echo_fd);
out_close_arp:
    close(check.arp_fd);
out_free_names:
    free(check.node.names);
    return status;
}

const torusctl_command_t torusctl_check_command = {
        .name    = "check",
        .summary = "test this node's cables and its paths",
        .usage   = "",
        .help    = "Names a dead or miscabled port, MTUs that disagree, a neighbour with another\n"
                   "fabric file, a firewall that drops forwarded packets, and where a broken path\n"
                   "stops. Run it as root once every node is up. Exits with 1 on any fault.\n",
        .example = "sudo torusctl check",
        .run     = torusctl_check};
