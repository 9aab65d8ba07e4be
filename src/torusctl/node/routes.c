/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "nameplate.h"
#include "node.h"

#include <topology/route.h>
#include <topology/steer.h>

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>

/* Shorter prefixes are default routes, or a VPN's halves of one. */
#define TORUSCTL_ROUTE_MIN_COLLIDING_LENGTH 8

/* A dead end for each port, the refusal, and the nameplate. */
#define TORUSCTL_ROUTE_EXTRAS (TORUS_MAX_PORTS + 1 + TORUSCTL_NAMEPLATE_DIGITS)


typedef struct {
    uint32_t dest;
    uint32_t metric;
    uint32_t gateway;
    int index;
    uint8_t length;
    uint8_t type;
} torusctl_route_t;


typedef struct {
    torusctl_route_t *routes;
    size_t count;
} torusctl_route_list_t;


typedef struct {
    const torus_membership_t *wanted;
    const torus_membership_t *present;
    torusctl_route_t found;
} torusctl_collision_t;


/* Returns whether the route is ours. */
static bool torusctl_route_parse(const struct nlmsghdr *message,
                                 torusctl_route_t *route)
{
    const struct rtmsg *header = mnl_nlmsg_get_payload(message);

    torusctl_netlink_get(message, sizeof(*header), RTA_DST, &route->dest,
                         sizeof(route->dest));
    torusctl_netlink_get(message, sizeof(*header), RTA_PRIORITY, &route->metric,
                         sizeof(route->metric));
    torusctl_netlink_get(message, sizeof(*header), RTA_OIF, &route->index,
                         sizeof(route->index));
    route->dest   = ntohl(route->dest);
    route->length = header->rtm_dst_len;
    route->type   = header->rtm_type;
    return header->rtm_protocol == TORUSCTL_PROTOCOL;
}

static uint64_t torusctl_route_key(const torusctl_route_t *route)
{
    return ((uint64_t)route->dest << 32) | (route->metric << 8) | route->length;
}

static int torusctl_route_compare(const void *left, const void *right)
{
    uint64_t a = torusctl_route_key(left), b = torusctl_route_key(right);

    return (a > b) - (a < b);
}

static int torusctl_route_put(const torusctl_route_t *route, uint32_t source)
{
    bool is_local       = route->type == RTN_LOCAL;
    struct rtmsg header = {
            .rtm_family   = AF_INET,
            .rtm_dst_len  = route->length,
            .rtm_table    = is_local ? RT_TABLE_LOCAL : RT_TABLE_MAIN,
            .rtm_protocol = TORUSCTL_PROTOCOL,
            .rtm_scope    = is_local ? RT_SCOPE_HOST : RT_SCOPE_UNIVERSE,
            .rtm_type     = route->type,
            .rtm_flags    = (route->gateway != 0) ? RTNH_F_ONLINK : 0};
    struct nlmsghdr *request;
    struct nlattr *metrics;
    int error;

    request = torusctl_netlink_begin(RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE,
                                     &header, sizeof(header));
    torusctl_netlink_put_address(request, RTA_DST, route->dest);
    mnl_attr_put_u32(request, RTA_PRIORITY, route->metric);
    mnl_attr_put_u32(request, RTA_OIF, route->index);
    if (route->gateway != 0) {
        torusctl_netlink_put_address(request, RTA_GATEWAY, route->gateway);
        torusctl_netlink_put_address(request, RTA_PREFSRC, source);
        metrics = mnl_attr_nest_start(request, RTA_METRICS);
        mnl_attr_put_u32(request, RTAX_HOPLIMIT, TORUS_MAX_HOPS);
        mnl_attr_nest_end(request, metrics);
    }

    /* A port may go down at any time; it then has no routes, as is right. */
    error = torusctl_netlink_send(request);
    return torusctl_report((error == -ENETDOWN) ? 0 : error,
                           "add the route to %s/%u",
                           torusctl_address_text(route->dest).text,
                           route->length);
}

/* The size of the largest prefix at "first" whose nodes all take one port. */
static unsigned torusctl_routes_span(const uint8_t *ports, unsigned count,
                                     uint32_t first)
{
    unsigned most = 1u << __builtin_ctz(first);
    unsigned run  = 1;

    while ((run < most) && (run < count) && (ports[run] == ports[0])) {
        ++run;
    }

    return 1u << (31 - __builtin_clz(run));
}

/* Adds a block of addresses, given the first of them and each node's port. */
static void torusctl_routes_add_block(torusctl_route_list_t *list,
                                      const torusctl_node_t *node,
                                      uint32_t first, const uint8_t *ports)
{
    const torus_membership_t *membership = &node->record.membership;
    unsigned nodes = torus_shape_nodes(&membership->shape);
    unsigned dest, span, port;

    for (dest = 0; dest < nodes; dest += span) {
        port = ports[dest];
        span = torusctl_routes_span(ports + dest, nodes - dest, first + dest);
        if ((port != TORUS_STEER_NO_PORT) && node->links[port].is_up) {
            list->routes[list->count++] = (torusctl_route_t){
                    .dest    = first + dest,
                    .length  = 32 - __builtin_ctz(span),
                    .type    = RTN_UNICAST,
                    .index   = node->links[port].index,
                    .gateway = torus_membership_plain_address(
                            membership, torusctl_node_neighbor(node, port))};
        }
    }
}

static int torusctl_routes_add_blocks(torusctl_route_list_t *list,
                                      const torusctl_node_t *node,
                                      const uint8_t *dead)
{
    const torus_membership_t *membership = &node->record.membership;
    const torus_shape_t *shape           = &membership->shape;
    unsigned nodes                       = torus_shape_nodes(shape);
    uint8_t ports[TORUS_MAX_NODES];
    unsigned plane, dest;

    if (torusctl_report(torus_steer(shape, membership->node, dead, ports),
                        "find shortest paths")) {
        return TORUSCTL_EXIT_FAILED;
    }

    torusctl_routes_add_block(list, node,
                              torus_membership_plain_address(membership, 0),
                              ports);
    for (plane = 0; plane < (2 * shape->ndims); ++plane) {
        for (dest = 0; dest < nodes; ++dest) {
            if (dest != membership->node) {
                ports[dest] = torus_route_port(shape, plane, membership->node,
                                               dest);
            }
        }

        torusctl_routes_add_block(list, node,
                                  torus_membership_address(membership, 0,
                                                           plane),
                                  ports);
    }

    return TORUSCTL_EXIT_OK;
}

/*
 * Packets for a dead port are refused, lest they take a default route. But a
 * reverse-path filter, even a loose one, drops what comes from an address that
 * is refused, and a dead port would then stop paths that avoid it. So under a
 * filter such packets take a dead end: a live port, to a gateway nobody is.
 */
static void torusctl_routes_add_fallbacks(torusctl_route_list_t *list,
                                          const torusctl_node_t *node)
{
    const torus_membership_t *membership = &node->record.membership;
    torusctl_route_t route               = {.dest   = membership->network,
                                            .length = membership->prefix_length,
                                            .type   = RTN_UNREACHABLE,
                                            .metric = TORUS_MAX_PORTS};
    unsigned port;

    list->routes[list->count++] = route;
    if (!torusctl_settings_filter_sources()) {
        return;
    }

    route.type    = RTN_UNICAST;
    route.gateway = torus_membership_vacant_address(membership);
    torusctl_for_each_port(port, membership) {
        if (node->links[port].is_up) {
            route.metric                = port;
            route.index                 = node->links[port].index;
            list->routes[list->count++] = route;
        }
    }
}

static void torusctl_routes_add_nameplate(torusctl_route_list_t *list,
                                          const torus_membership_t *membership)
{
    unsigned digit;

    for (digit = 0; digit < TORUSCTL_NAMEPLATE_DIGITS; ++digit) {
        list->routes[list->count++] = (torusctl_route_t){
                .dest   = torusctl_nameplate_address(membership, digit),
                .length = 32,
                .type   = RTN_LOCAL,
                .index  = TORUSCTL_LOOPBACK_INDEX};
    }
}

static bool torusctl_route_is_unlisted(const struct nlmsghdr *message,
                                       const void *arg)
{
    const torusctl_route_list_t *list = arg;
    torusctl_route_t route;

    return torusctl_route_parse(message, &route) &&
           ((list == NULL) || !bsearch(&route, list->routes, list->count,
                                       sizeof(route), torusctl_route_compare));
}

static int torusctl_routes_keep_only(const torusctl_route_list_t *list)
{
    return torusctl_report(torusctl_netlink_purge(RTM_GETROUTE,
                                                  torusctl_route_is_unlisted,
                                                  list),
                           "remove routes");
}

int torusctl_routes_install(const torusctl_node_t *node, const uint8_t *dead)
{
    const torus_membership_t *membership = &node->record.membership;
    uint32_t source            = torus_membership_plain_address(membership,
                                                                membership->node);
    torusctl_route_list_t list = {0};
    int status;
    size_t i;

    list.routes = torusctl_alloc(
            TORUSCTL_ROUTE_EXTRAS + (TORUS_ADDRESS_BLOCKS *
                                     torus_shape_nodes(&membership->shape)),
            sizeof(*list.routes));
    torusctl_routes_add_fallbacks(&list, node);
    torusctl_routes_add_nameplate(&list, membership);
    status = torusctl_routes_add_blocks(&list, node, dead);

    /* New routes go in before old ones come out, so no packet finds none. */
    for (i = 0; (i < list.count) && (status == TORUSCTL_EXIT_OK); ++i) {
        status = torusctl_route_put(&list.routes[i], source);
    }

    if (status == TORUSCTL_EXIT_OK) {
        qsort(list.routes, list.count, sizeof(*list.routes),
              torusctl_route_compare);
        status = torusctl_routes_keep_only(&list);
    }

    free(list.routes);
    return status;
}

int torusctl_routes_remove(void)
{
    return torusctl_routes_keep_only(NULL);
}

/* Whether the kernel made it for a member's addresses. */
static bool torusctl_route_is_implied(const torusctl_route_t *route,
                                      const torus_membership_t *member)
{
    if (member == NULL) {
        return false;
    } else if (route->type == RTN_BROADCAST) {
        return torus_membership_covers(member, route->dest);
    }

    return (route->type == RTN_LOCAL) &&
           torusctl_address_is_own(member, route->dest);
}

static int torusctl_routes_find_collision(const struct nlmsghdr *message,
                                          void *arg)
{
    torusctl_collision_t *search     = arg;
    const torus_membership_t *wanted = search->wanted;
    const struct rtmsg *header       = mnl_nlmsg_get_payload(message);
    torusctl_route_t route;
    unsigned shorter;

    /* A clone is what the kernel has learnt of a path, such as its MTU */
    if (torusctl_route_parse(message, &route) ||
        (header->rtm_flags & RTM_F_CLONED) ||
        (route.length < TORUSCTL_ROUTE_MIN_COLLIDING_LENGTH) ||
        torusctl_route_is_implied(&route, search->present)) {
        return MNL_CB_OK;
    }

    shorter = (route.length < wanted->prefix_length) ? route.length
                                                     : wanted->prefix_length;
    if ((((route.dest ^ wanted->network) >> (32 - shorter)) == 0) &&
        (search->found.length == 0)) {
        search->found = route;
    }

    return MNL_CB_OK;
}

int torusctl_routes_check_free(const torus_membership_t *wanted,
                               const torus_membership_t *present)
{
    torusctl_collision_t search = {.wanted = wanted, .present = present};
    char name[IF_NAMESIZE];

    if (torusctl_report(torusctl_netlink_dump(RTM_GETROUTE,
                                              torusctl_routes_find_collision,
                                              &search),
                        "list the routes")) {
        return TORUSCTL_EXIT_FAILED;
    } else if (search.found.length == 0) {
        return TORUSCTL_EXIT_OK;
    }

    return torusctl_error(
            "the network %s collides with the route to %s/%u on %s; give the fabric file another 'network'",
            torusctl_network_text(wanted).text,
            torusctl_address_text(search.found.dest).text, search.found.length,
            if_indextoname(search.found.index, name) ? name : "this node");
}

static int torusctl_routes_find_user(const struct nlmsghdr *message, void *arg)
{
    int *index_p = arg;
    torusctl_route_t route;

    if (torusctl_route_parse(message, &route) && (route.index == *index_p)) {
        *index_p = -1;
    }

    return MNL_CB_OK;
}

bool torusctl_routes_use(int index)
{
    torusctl_netlink_dump(RTM_GETROUTE, torusctl_routes_find_user, &index);
    return index < 0;
}
