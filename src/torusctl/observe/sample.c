/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "sample.h"

#include "cluster/remote.h"
#include "trip.h"

#include <base/clock.h>

#include <sys/param.h>
#include <unistd.h>


static const char *torusctl_sample_link_state(const torusctl_link_t *link)
{
    if (link->index == 0) {
        return "missing";
    } else if (!link->is_up) {
        return "down";
    }

    return link->has_carrier ? "up" : "no carrier";
}

static json_t *torusctl_sample_cabled_port(const torusctl_view_t *view,
                                           unsigned port)
{
    const char *name = view->node.record.membership.ports[port];
    const struct rtnl_link_stats64 *counters;
    torusctl_link_t link;

    torusctl_link_query(name, &link);
    counters = &link.counters;
    return json_pack("{ss ss si sI sI sI}", "interface",
                     torusctl_printable(name, IF_NAMESIZE).text, "state",
                     torusctl_sample_link_state(&link), "mtu", link.mtu,
                     "tx_bytes", (json_int_t)counters->tx_bytes, "rx_bytes",
                     (json_int_t)counters->rx_bytes, "drops",
                     (json_int_t)(counters->tx_dropped + counters->rx_dropped +
                                  counters->rx_missed_errors +
                                  counters->rx_crc_errors +
                                  torusctl_link_queue_drops(link.index)));
}

static json_t *torusctl_sample_emulated_port(const torusctl_view_t *view,
                                             unsigned node, unsigned port)
{
    unsigned next = torus_shape_neighbor(&view->shape, node, port);
    bool whole    = torus_emu_cable_is_whole(view->emu, node, port);
    torus_emu_counters_t out, in;
    uint64_t drops;

    torus_emu_link_counters(view->emu, node, port, &out);
    torus_emu_link_counters(view->emu, next, port ^ 1, &in);
    drops = out.lost + out.overflowed;
    return json_pack("{ss sI sI sI}", "state", whole ? "up" : "cut", "tx_bytes",
                     (json_int_t)out.bytes, "rx_bytes", (json_int_t)in.bytes,
                     "drops", (json_int_t)drops);
}

static json_t *torusctl_sample_ports(const torusctl_view_t *view)
{
    json_t *ports = json_array(), *entry;
    unsigned node, port, next;
    int end = -1;

    while (torusctl_view_next_end(view, &end)) {
        node  = end / TORUS_MAX_PORTS;
        port  = end % TORUS_MAX_PORTS;
        next  = torus_shape_neighbor(&view->shape, node, port);
        entry = json_pack("{ss ss ss ss}", "node",
                          torusctl_view_name(view, node).text, "at",
                          torusctl_view_at(view, node).text, "port",
                          torus_port_name(port), "to",
                          torusctl_view_name(view, next).text);
        json_object_update_new(
                entry, view->emu
                               ? torusctl_sample_emulated_port(view, node, port)
                               : torusctl_sample_cabled_port(view, port));
        json_array_append_new(ports, entry);
    }

    return ports;
}

/* A cable can lose everything and keep its carrier. */
static void torusctl_sample_find_silent(const torusctl_view_t *view,
                                        json_t *ports)
{
    json_t *entry;
    size_t i = 0;
    int end  = -1;

    while (torusctl_view_next_end(view, &end)) {
        entry = json_array_get(ports, i++);
        if (torusctl_json_is(entry, "state", "up") &&
            !torusctl_trip_works(view,
                                 torusctl_trip_across(&view->shape, view->self,
                                                      end % TORUS_MAX_PORTS))) {
            json_object_set_new(entry, "state", json_string("silent"));
        }
    }
}

/* For each counter NAME_bytes, sets NAME_rate. What is new started from 0. */
static void torusctl_sample_add_rates(json_t *now, const json_t *before,
                                      double seconds)
{
    static const char *const names[] = {"tx", "rx", "resent"};
    torusctl_text_t key;
    double growth;
    size_t i;

    for (i = 0; i < TORUSCTL_ARRAY_SIZE(names); ++i) {
        key    = torusctl_text("%s_bytes", names[i]);
        growth = torusctl_json_number(now, key.text) -
                 torusctl_json_number(before, key.text);
        if (json_object_get(now, key.text) != NULL) {
            json_object_set_new(now, torusctl_text("%s_rate", names[i]).text,
                                json_integer((json_int_t)(MAX(growth, 0) /
                                                          seconds)));
        }
    }
}

static json_t *torusctl_sample_describe(const torusctl_view_t *view)
{
    const torus_membership_t *membership = &view->node.record.membership;
    char dims[TORUS_SHAPE_TEXT_MAX], wrap[TORUS_SHAPE_TEXT_MAX];
    json_t *nodes = json_array(), *sample;
    unsigned i;

    for (i = 0; i < torus_shape_nodes(&view->shape); ++i) {
        if (*torusctl_view_host(view, i) != '\0') {
            json_array_append_new(
                    nodes,
                    json_pack("{ss ss ss}", "host", torusctl_view_host(view, i),
                              "at", torusctl_view_at(view, i).text, "address",
                              torusctl_address_text(
                                      torus_membership_plain_address(membership,
                                                                     i))
                                      .text));
        }
    }

    sample = json_pack("{ss ss sb so}", "dims",
                       torus_shape_format(&view->shape, dims), "wrap",
                       torus_shape_format_wrap(&view->shape, wrap), "emulated",
                       view->emu != NULL, "nodes", nodes);
    if (view->emu == NULL) {
        json_object_update_new(
                sample,
                json_pack("{ss ss}", "self",
                          torusctl_view_name(view, view->self).text, "network",
                          torusctl_network_text(membership).text));
    }

    return sample;
}

static json_t *torusctl_sample_here(const torusctl_view_t *view, double seconds)
{
    json_t *sample    = torusctl_sample_describe(view);
    json_t *old_parts = torusctl_jobs_read(view);
    json_t *old_ports = torusctl_sample_ports(view);
    uint64_t start    = torus_clock_now();
    json_t *jobs      = json_array(), *parts, *ports, *item;
    const char *key;
    size_t i;

    usleep((useconds_t)(seconds * 1e6));
    parts   = torusctl_jobs_read(view);
    ports   = torusctl_sample_ports(view);
    seconds = (double)(torus_clock_now() - start) / TORUS_SEC;

    json_array_foreach(ports, i, item) {
        torusctl_sample_add_rates(item, json_array_get(old_ports, i), seconds);
    }

    json_object_foreach(parts, key, item) {
        torusctl_sample_add_rates(item, json_object_get(old_parts, key),
                                  seconds);
        torusctl_jobs_add(jobs, item);
    }

    if ((view->emu == NULL) && torusctl_trips_are_allowed(view)) {
        torusctl_sample_find_silent(view, ports);
    }

    json_object_update_new(sample,
                           json_pack("{so so}", "ports", ports, "jobs", jobs));
    json_decref(parts);
    json_decref(old_ports);
    json_decref(old_parts);
    return sample;
}

static void torusctl_sample_merge(json_t *sample, json_t *report)
{
    json_t *job;

    json_object_update_missing(sample, report);
    json_object_del(sample, "self");
    json_array_extend(json_object_get(sample, "ports"),
                      json_object_get(report, "ports"));
    torusctl_json_for_each(job, json_object_get(report, "jobs")) {
        torusctl_jobs_add(json_object_get(sample, "jobs"), job);
    }
}

static json_t *torusctl_sample_hosts(const torusctl_options_t *options,
                                     double seconds)
{
    json_t *unanswered = json_array(), *reports, *report;
    json_t *sample = json_pack("{s[] s[] so}", "ports", "jobs", "unanswered",
                               unanswered);
    unsigned failed;
    size_t i;

    reports = torusctl_remotes_ask(
            options, torusctl_text("status --json --interval %g", seconds).text,
            &failed);
    json_array_foreach(reports, i, report) {
        if (json_is_null(report)) {
            json_array_append_new(unanswered, json_string(options->hosts[i]));
        } else {
            torusctl_sample_merge(sample, report);
        }
    }

    json_decref(reports);
    if (failed == options->host_count) {
        json_decref(sample);
        return NULL;
    }

    return sample;
}

json_t *torusctl_sample_take(const torusctl_options_t *options, double seconds)
{
    torusctl_view_t view;
    json_t *sample;

    if (options->host_count > 0) {
        return torusctl_sample_hosts(options, seconds);
    } else if (torusctl_view_open(&view, options->emulator)) {
        return NULL;
    }

    sample = torusctl_sample_here(&view, seconds);
    torusctl_view_close(&view);
    return sample;
}

int torusctl_sample_finish(json_t *sample)
{
    bool whole = (sample != NULL) &&
                 (json_array_size(json_object_get(sample, "unanswered")) == 0);

    json_decref(sample);
    return whole ? TORUSCTL_EXIT_OK : TORUSCTL_EXIT_FAILED;
}

double torusctl_sample_interval(void)
{
    return torusctl_option_number("interval", TORUSCTL_SAMPLE_MIN_SECONDS,
                                  TORUSCTL_SAMPLE_MAX_SECONDS);
}
