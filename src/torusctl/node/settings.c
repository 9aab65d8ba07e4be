/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "node.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define TORUSCTL_RP_FILTER_LOOSE   2
#define TORUSCTL_ARP_ANNOUNCE_BEST 2


typedef enum {
    TORUSCTL_SETTING_FORWARDING,
    TORUSCTL_SETTING_RP_FILTER,
    TORUSCTL_SETTING_SKIP_LINKDOWN,
    TORUSCTL_SETTING_ARP_ANNOUNCE,
    TORUSCTL_SETTING_COUNT
} torusctl_setting_t;

_Static_assert(TORUSCTL_SETTING_COUNT == TORUS_RECORD_PORT_SETTINGS,
               "the record holds every setting");


static const char *const torusctl_setting_names[] = {
        [TORUSCTL_SETTING_FORWARDING]    = "forwarding",
        [TORUSCTL_SETTING_RP_FILTER]     = "rp_filter",
        [TORUSCTL_SETTING_SKIP_LINKDOWN] = "ignore_routes_with_linkdown",
        [TORUSCTL_SETTING_ARP_ANNOUNCE]  = "arp_announce"};


static FILE *torusctl_setting_open(const char *port, torusctl_setting_t setting,
                                   const char *mode)
{
    char path[128];
    FILE *stream;

    snprintf(path, sizeof(path), "/proc/sys/net/ipv4/conf/%s/%s", port,
             torusctl_setting_names[setting]);
    stream = fopen(path, mode);
    if (stream == NULL) {
        torusctl_error("cannot open %s: %m", path);
    }

    return stream;
}

static int torusctl_setting_read(const char *port, torusctl_setting_t setting,
                                 int *value_p)
{
    FILE *stream = torusctl_setting_open(port, setting, "re");
    char text[16];

    if (stream == NULL) {
        return TORUSCTL_EXIT_FAILED;
    }

    *value_p = fgets(text, sizeof(text), stream) ? (int)strtol(text, NULL, 10)
                                                 : 0;
    fclose(stream);
    return TORUSCTL_EXIT_OK;
}

static int torusctl_settings_write(const char *port, const int *values)
{
    torusctl_setting_t setting;
    FILE *stream;
    int value;

    for (setting = 0; setting < TORUSCTL_SETTING_COUNT; ++setting) {
        if (torusctl_setting_read(port, setting, &value)) {
            return TORUSCTL_EXIT_FAILED;
        } else if (value == values[setting]) {
            continue;
        }

        stream = torusctl_setting_open(port, setting, "we");
        if (stream == NULL) {
            return TORUSCTL_EXIT_FAILED;
        }

        fprintf(stream, "%d\n", values[setting]);
        if (fclose(stream) != 0) {
            return torusctl_error("cannot set %s of %s: %m",
                                  torusctl_setting_names[setting], port);
        }
    }

    return TORUSCTL_EXIT_OK;
}

/* ETHTOOL_GFLAGS or ETHTOOL_SFLAGS. Returns 0 or a negated errno. */
static int torusctl_settings_offloads(const char *port, uint32_t command,
                                      uint32_t *flags_p)
{
    struct ethtool_value value = {.cmd = command, .data = *flags_p};
    struct ifreq request       = {.ifr_data = (void *)&value};
    int fd                     = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int error;

    if (fd < 0) {
        return -errno;
    }

    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", port);
    error    = ioctl(fd, SIOCETHTOOL, &request) ? -errno : 0;
    *flags_p = value.data;
    close(fd);
    return error;
}

static int torusctl_settings_enable_lro(const char *port)
{
    uint32_t flags = 0;
    int error      = torusctl_settings_offloads(port, ETHTOOL_GFLAGS, &flags);

    flags |= ETH_FLAG_LRO;
    return torusctl_report(
            error ?: torusctl_settings_offloads(port, ETHTOOL_SFLAGS, &flags),
            "turn LRO on again on %s", port);
}

int torusctl_settings_note(const char *port, torus_record_link_t *before)
{
    torusctl_setting_t setting;
    uint32_t flags = 0;

    torusctl_settings_offloads(port, ETHTOOL_GFLAGS, &flags);
    before->had_lro = flags & ETH_FLAG_LRO;
    for (setting = 0; setting < TORUSCTL_SETTING_COUNT; ++setting) {
        if (torusctl_setting_read(port, setting, &before->settings[setting])) {
            return TORUSCTL_EXIT_FAILED;
        }
    }

    return TORUSCTL_EXIT_OK;
}

int torusctl_settings_install(const char *port)
{
    const int values[] = {
            [TORUSCTL_SETTING_FORWARDING] = 1,
            /* Paths are asymmetric. The kernel takes the greater of this and
             * the node's setting, so a port cannot turn the filter off. */
            [TORUSCTL_SETTING_RP_FILTER] = torusctl_settings_filter_sources()
                                                   ? TORUSCTL_RP_FILTER_LOOSE
                                                   : 0,
            /* Packets for a pulled cable fail, and do not wait for ARP. */
            [TORUSCTL_SETTING_SKIP_LINKDOWN] = 1,
            /* ARP asks from the address that the neighbour knows. */
            [TORUSCTL_SETTING_ARP_ANNOUNCE] = TORUSCTL_ARP_ANNOUNCE_BEST};

    return torusctl_settings_write(port, values);
}

int torusctl_settings_restore(const char *port,
                              const torus_record_link_t *before)
{
    return torusctl_settings_write(port, before->settings) ||
           (before->had_lro && torusctl_settings_enable_lro(port));
}

bool torusctl_settings_was_router(const torus_record_link_t *before)
{
    return before->settings[TORUSCTL_SETTING_FORWARDING] != 0;
}

bool torusctl_settings_filter_sources(void)
{
    int value;

    return torusctl_setting_read("all", TORUSCTL_SETTING_RP_FILTER, &value) ||
           (value != 0);
}
