/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Policy rules that keep the torus to itself: the node forwards from a port to
 * a port within the network, and nothing into it or out of it.
 */

#include "node.h"

#include <errno.h>
#include <linux/fib_rules.h>
#include <string.h>

/* After the local table, and before the rules of VPNs that catch everything. */
#define TORUSCTL_RULE_PRIORITY 84


enum {
    TORUSCTL_RULE_FROM = 1 << 0, /* Only packets from the network */
    TORUSCTL_RULE_TO   = 1 << 1, /* Only packets to it */
    TORUSCTL_RULE_DROP = 1 << 2
};


static int torusctl_rule_add(const torus_membership_t *membership,
                             const char *input, unsigned flags)
{
    bool drop                  = flags & TORUSCTL_RULE_DROP;
    struct fib_rule_hdr header = {
            .family  = AF_INET,
            .src_len = (flags & TORUSCTL_RULE_FROM) ? membership->prefix_length
                                                    : 0,
            .dst_len = (flags & TORUSCTL_RULE_TO) ? membership->prefix_length
                                                  : 0,
            .table   = drop ? RT_TABLE_UNSPEC : RT_TABLE_MAIN,
            .action  = drop ? FR_ACT_BLACKHOLE : FR_ACT_TO_TBL};
    struct nlmsghdr *request;
    int error;

    request = torusctl_netlink_begin(RTM_NEWRULE, NLM_F_CREATE | NLM_F_EXCL,
                                     &header, sizeof(header));
    mnl_attr_put_u32(request, FRA_PRIORITY, TORUSCTL_RULE_PRIORITY + drop);
    mnl_attr_put_u8(request, FRA_PROTOCOL, TORUSCTL_PROTOCOL);
    if (input != NULL) {
        mnl_attr_put_strz(request, FRA_IIFNAME, input);
    }

    if (header.src_len != 0) {
        torusctl_netlink_put_address(request, FRA_SRC, membership->network);
    }

    if (header.dst_len != 0) {
        torusctl_netlink_put_address(request, FRA_DST, membership->network);
    }

    error = torusctl_netlink_send(request);
    return torusctl_report((error == -EEXIST) ? 0 : error,
                           "add a routing rule");
}

int torusctl_rules_install(const torus_record_t *record)
{
    const torus_membership_t *membership = &record->membership;
    unsigned port, refused;

    /* "lo" stands for the node's own packets. */
    if (torusctl_rule_add(membership, "lo", TORUSCTL_RULE_TO) ||
        torusctl_rule_add(membership, NULL,
                          TORUSCTL_RULE_TO | TORUSCTL_RULE_DROP)) {
        return TORUSCTL_EXIT_FAILED;
    }

    torusctl_for_each_port(port, membership) {
        /* A port that forwarded other traffic before goes on doing so. */
        refused = torusctl_settings_was_router(&record->ports[port])
                          ? TORUSCTL_RULE_FROM
                          : 0;
        if (torusctl_rule_add(membership, membership->ports[port],
                              TORUSCTL_RULE_FROM | TORUSCTL_RULE_TO) ||
            torusctl_rule_add(membership, membership->ports[port],
                              refused | TORUSCTL_RULE_DROP)) {
            return TORUSCTL_EXIT_FAILED;
        }
    }

    return TORUSCTL_EXIT_OK;
}

static bool torusctl_rule_is_ours(const struct nlmsghdr *message,
                                  const void *arg)
{
    uint8_t protocol;

    torusctl_netlink_get(message, sizeof(struct fib_rule_hdr), FRA_PROTOCOL,
                         &protocol, sizeof(protocol));
    return protocol == TORUSCTL_PROTOCOL;
}

int torusctl_rules_remove(void)
{
    return torusctl_report(torusctl_netlink_purge(RTM_GETRULE,
                                                  torusctl_rule_is_ours, NULL),
                           "remove the routing rules");
}
