/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Every port has the node's plain address, with the network's mask: launchers
 * find it there, and ARP has a sender that the neighbour can route to. The
 * planes' addresses are on the loopback, where launchers do not look.
 */

#include "node.h"

#include <arpa/inet.h>
#include <errno.h>


bool torusctl_address_is_own(const torus_membership_t *membership,
                             uint32_t address)
{
    unsigned plane;

    for (plane = 0; plane < (2 * membership->shape.ndims); ++plane) {
        if (address ==
            torus_membership_address(membership, membership->node, plane)) {
            return true;
        }
    }

    return address ==
           torus_membership_plain_address(membership, membership->node);
}

static int torusctl_address_add(int index, uint32_t address, unsigned length)
{
    struct ifaddrmsg header = {.ifa_family    = AF_INET,
                               .ifa_prefixlen = length,
                               .ifa_scope = (index == TORUSCTL_LOOPBACK_INDEX)
                                                    ? RT_SCOPE_HOST
                                                    : RT_SCOPE_UNIVERSE,
                               .ifa_index = index};
    struct nlmsghdr *request;
    int error;

    request = torusctl_netlink_begin(RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL,
                                     &header, sizeof(header));
    torusctl_netlink_put_address(request, IFA_LOCAL, address);
    mnl_attr_put_u32(request, IFA_FLAGS, IFA_F_NOPREFIXROUTE);
    error = torusctl_netlink_send(request);
    return torusctl_report((error == -EEXIST) ? 0 : error, "add the address %s",
                           torusctl_address_text(address).text);
}

static bool torusctl_address_is_ours(const struct nlmsghdr *message,
                                     const void *membership)
{
    uint32_t address;

    torusctl_netlink_get(message, sizeof(struct ifaddrmsg), IFA_LOCAL, &address,
                         sizeof(address));
    return torusctl_address_is_own(membership, ntohl(address));
}

/* The gateway of routes.c's dead ends: frames for it leave at once, and the
 * neighbour's port drops them. */
static int torusctl_dead_end_add(const torus_membership_t *membership,
                                 int index)
{
    static const uint8_t nobody[ETH_ALEN] = {0x02, 0, 0, 0, 0, 0};
    struct ndmsg header                   = {.ndm_family  = AF_INET,
                                             .ndm_ifindex = index,
                                             .ndm_state   = NUD_PERMANENT};
    struct nlmsghdr *request;

    request = torusctl_netlink_begin(RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE,
                                     &header, sizeof(header));
    torusctl_netlink_put_address(request, NDA_DST,
                                 torus_membership_vacant_address(membership));
    mnl_attr_put(request, NDA_LLADDR, sizeof(nobody), nobody);
    return torusctl_report(torusctl_netlink_send(request), "add a neighbour");
}

static bool torusctl_neighbor_is_ours(const struct nlmsghdr *message,
                                      const void *arg)
{
    const torus_membership_t *membership = arg;
    uint32_t address;

    torusctl_netlink_get(message, sizeof(struct ndmsg), NDA_DST, &address,
                         sizeof(address));
    return torus_membership_covers(membership, ntohl(address));
}

static int torusctl_port_install(const torusctl_node_t *node, unsigned port)
{
    const torus_membership_t *membership = &node->record.membership;
    int index                            = node->links[port].index;

    return torusctl_address_add(
                   index,
                   torus_membership_plain_address(membership, membership->node),
                   membership->prefix_length) ||
           torusctl_settings_install(membership->ports[port]) ||
           (torusctl_settings_filter_sources() &&
            torusctl_dead_end_add(membership, index));
}

int torusctl_refresh(torusctl_node_t *node, const uint8_t *dead)
{
    const torus_membership_t *membership = &node->record.membership;
    unsigned port, plane;
    uint32_t address;

    /* The rules come before the ports start to forward. */
    if (torusctl_rules_install(&node->record)) {
        return TORUSCTL_EXIT_FAILED;
    }

    torusctl_node_query_links(node);
    torusctl_for_each_port(port, membership) {
        if ((node->links[port].index != 0) &&
            torusctl_port_install(node, port)) {
            return TORUSCTL_EXIT_FAILED;
        }
    }

    if (torusctl_routes_install(node, dead)) {
        return TORUSCTL_EXIT_FAILED;
    }

    /* Plane 0 comes last: its address tells ranks that the node has joined. */
    for (plane = 2 * membership->shape.ndims; plane-- > 0;) {
        address = torus_membership_address(membership, membership->node, plane);
        if (torusctl_address_add(TORUSCTL_LOOPBACK_INDEX, address, 32)) {
            return TORUSCTL_EXIT_FAILED;
        }
    }

    return TORUSCTL_EXIT_OK;
}

static int torusctl_set_link(const char *name, int index, bool up)
{
    return torusctl_report(torusctl_link_set_up(index, up), "set %s %s", name,
                           up ? "up" : "down");
}

int torusctl_rejoin(torusctl_node_t *node)
{
    const torus_membership_t *membership = &node->record.membership;
    unsigned port;

    torusctl_for_each_port(port, membership) {
        if (torusctl_set_link(membership->ports[port], node->links[port].index,
                              true)) {
            return TORUSCTL_EXIT_FAILED;
        }
    }

    return torusctl_set_link("lo", TORUSCTL_LOOPBACK_INDEX, true) ||
           torusctl_refresh(node, NULL);
}

int torusctl_join(torusctl_node_t *node)
{
    torus_record_t *record = &node->record;
    torusctl_link_t loopback;
    unsigned port;

    torusctl_link_query("lo", &loopback);
    record->loopback.was_up = loopback.is_up;
    torusctl_node_query_links(node);
    torusctl_for_each_port(port, &record->membership) {
        record->ports[port].was_up = node->links[port].is_up;
        if (torusctl_settings_note(record->membership.ports[port],
                                   &record->ports[port])) {
            return TORUSCTL_EXIT_FAILED;
        }
    }

    /* Saved first, so that "down" can clear up after an "up" that was killed.
     */
    if (torusctl_node_save(node)) {
        return TORUSCTL_EXIT_FAILED;
    } else if (torusctl_rejoin(node)) {
        torusctl_leave(node);
        return TORUSCTL_EXIT_FAILED;
    }

    return TORUSCTL_EXIT_OK;
}

static int torusctl_port_restore(const torusctl_node_t *node, unsigned port)
{
    const char *name                  = node->record.membership.ports[port];
    const torus_record_link_t *before = &node->record.ports[port];
    int index                         = node->links[port].index;

    return (index != 0) &&
           (torusctl_settings_restore(name, before) ||
            (!before->was_up && torusctl_set_link(name, index, false)));
}

int torusctl_leave(torusctl_node_t *node)
{
    const torus_membership_t *membership = &node->record.membership;
    unsigned port;
    int status;

    /* One step's failure does not stop the others, but keeps the record. */
    status = torusctl_report(torusctl_netlink_purge(RTM_GETADDR,
                                                    torusctl_address_is_ours,
                                                    membership),
                             "remove the addresses");
    status |= torusctl_routes_remove();
    status |= torusctl_report(torusctl_netlink_purge(RTM_GETNEIGH,
                                                     torusctl_neighbor_is_ours,
                                                     membership),
                              "remove the neighbours");

    torusctl_node_query_links(node);
    torusctl_for_each_port(port, membership) {
        status |= torusctl_port_restore(node, port);
    }

    status |= torusctl_rules_remove();
    if (!node->record.loopback.was_up) {
        status |= torusctl_set_link("lo", TORUSCTL_LOOPBACK_INDEX, false);
    }

    return status || torusctl_node_forget();
}
