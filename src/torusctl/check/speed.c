/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * A rate means little alone, so each is judged against the median cable. The
 * same cable or node may be measured from several sides, and the best counts:
 * noise only ever lowers a rate.
 */

#include "check.h"

#include "observe/trip.h"

#include <topology/route.h>

#include <sys/param.h>

/* Neighbouring Ethernet speeds differ by a factor of 2 or more. */
#define TORUSCTL_SPEED_SLOW_CABLE 0.6

/* Two hops alone may halve the rate of a fixed window. */
#define TORUSCTL_SPEED_SLOW_TRANSIT 0.3


/* The same from both ends. */
static torusctl_text_t torusctl_speed_cable_name(const torusctl_view_t *view,
                                                 unsigned node, unsigned port)
{
    unsigned next = torus_shape_neighbor(&view->shape, node, port);

    return torusctl_text(
            "%s %s to %s",
            torusctl_view_name(view, (port % 2) ? next : node).text,
            torus_port_name(port & ~1u),
            torusctl_view_name(view, (port % 2) ? node : next).text);
}

/* The cables that a trip through a neighbour takes in one direction. */
static void torusctl_speed_list_cables(const torusctl_view_t *view, unsigned at,
                                       unsigned to, unsigned plane,
                                       json_t *cables)
{
    unsigned port;

    for (; at != to; at = torus_shape_neighbor(&view->shape, at, port)) {
        port = torus_route_port(&view->shape, plane, at, to);
        json_array_append_new(
                cables,
                json_string(torusctl_speed_cable_name(view, at, port).text));
    }
}

static void torusctl_speed_measure_transit(const torusctl_view_t *view,
                                           unsigned node, unsigned port,
                                           json_t *transits)
{
    unsigned via = torus_shape_neighbor(&view->shape, node, port);
    torusctl_trip_t trip;
    json_t *cables;

    if (view->one_route ||
        !torusctl_trip_through(&view->shape, node, port, &trip)) {
        return;
    }

    cables = json_array();
    torusctl_speed_list_cables(view, node, trip.to, trip.out, cables);
    torusctl_speed_list_cables(view, trip.to, node, trip.back, cables);
    json_array_append_new(transits,
                          json_pack("{ss sI so}", "name",
                                    torusctl_view_name(view, via).text, "rate",
                                    (json_int_t)torusctl_trip_rate(view, trip),
                                    "cables", cables));
}

json_t *torusctl_speed_measure(const torusctl_view_t *view)
{
    json_t *cables = json_array(), *transits = json_array();
    torusctl_text_t name;
    unsigned node, port;
    int end = -1;

    while (torusctl_view_next_end(view, &end)) {
        node = end / TORUS_MAX_PORTS;
        port = end % TORUS_MAX_PORTS;
        name = torusctl_speed_cable_name(view, node, port);
        torusctl_progress("Measuring %s", name.text);
        json_array_append_new(
                cables,
                json_pack("{ss sI}", "name", name.text, "rate",
                          (json_int_t)torusctl_trip_rate(
                                  view, torusctl_trip_across(&view->shape, node,
                                                             port))));
        torusctl_speed_measure_transit(view, node, port, transits);
    }

    torusctl_progress_end();
    return json_pack("{so so}", "cables", cables, "forwarding", transits);
}

/* An object with the best rate under each name. */
static json_t *torusctl_speed_best(const json_t *measurements)
{
    json_t *best = json_object();
    const json_t *each;
    const char *name;

    torusctl_json_for_each(each, measurements) {
        name = torusctl_json_text(each, "name");
        if (torusctl_json_number(each, "rate") >=
            torusctl_json_number(best, name)) {
            json_object_set(best, name, json_object_get(each, "rate"));
        }
    }

    return best;
}

/* Of two in the middle, the greater. */
static double torusctl_speed_median(json_t *rates)
{
    json_t *rate, *other;
    const char *name, *other_name;
    double median = 0;
    size_t slower;

    json_object_foreach(rates, name, rate) {
        slower = 0;
        json_object_foreach(rates, other_name, other) {
            slower += json_number_value(other) < json_number_value(rate);
        }

        if (slower <= (json_object_size(rates) / 2)) {
            median = MAX(median, json_number_value(rate));
        }
    }

    return median;
}

/* Only trips over cables that are not slow say anything of the node. Gives a
 * cable that has not been measured, if those trips took one. */
static json_t *torusctl_speed_fair_transits(const json_t *transits,
                                            const json_t *cables, double slow,
                                            json_t *unmeasured)
{
    json_t *fair = json_array(), *transit, *cable;
    const json_t *rate;
    bool is_fair;

    torusctl_json_for_each(transit, transits) {
        is_fair = true;
        torusctl_json_for_each(cable, json_object_get(transit, "cables")) {
            rate = json_object_get(cables, json_string_value(cable));
            if (rate == NULL) {
                json_object_set(unmeasured, torusctl_json_text(transit, "name"),
                                cable);
            }

            is_fair &= (rate == NULL) || (json_number_value(rate) >= slow);
        }

        if (is_fair) {
            json_array_append(fair, transit);
        }
    }

    return fair;
}

/* "suspects" may name, for each, a cable that could be the cause instead. */
static void torusctl_speed_name_slow(torusctl_findings_t *findings,
                                     const char *what, json_t *rates,
                                     double median, double share,
                                     const json_t *suspects)
{
    const char *name, *suspect;
    json_t *value;
    double rate;

    json_object_foreach(rates, name, value) {
        rate    = json_number_value(value);
        suspect = torusctl_json_text(suspects, name);
        if ((rate > 0) && (rate >= (share * median))) {
            torusctl_finding(findings, TORUSCTL_LEVEL_OK, "%s %s: %s", what,
                             name, torusctl_rate_text(rate).text);
        } else {
            torusctl_finding(findings, TORUSCTL_LEVEL_FAULT,
                             "%s %s is slow%s%s: %s, and the median cable %s",
                             what, name, *suspect ? ", or the cable " : "",
                             suspect, torusctl_rate_text(rate).text,
                             torusctl_rate_text(median).text);
        }
    }
}

void torusctl_speed_judge(const json_t *speeds, torusctl_findings_t *findings)
{
    json_t *cables     = torusctl_speed_best(json_object_get(speeds, "cables"));
    double median      = torusctl_speed_median(cables);
    json_t *unmeasured = json_object();
    json_t *fair, *nodes;

    fair  = torusctl_speed_fair_transits(json_object_get(speeds, "forwarding"),
                                         cables,
                                         TORUSCTL_SPEED_SLOW_CABLE * median,
                                         unmeasured);
    nodes = torusctl_speed_best(fair);

    findings->topic = "speed";
    torusctl_speed_name_slow(findings, "cable", cables, median,
                             TORUSCTL_SPEED_SLOW_CABLE, NULL);
    torusctl_speed_name_slow(findings, "forwarding through", nodes, median,
                             TORUSCTL_SPEED_SLOW_TRANSIT, unmeasured);
    json_decref(nodes);
    json_decref(fair);
    json_decref(unmeasured);
    json_decref(cables);
}
