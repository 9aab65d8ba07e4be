/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>


int torusctl_options_next(torusctl_options_t *common, int argc, char **argv,
                          const struct option *options)
{
    int option;

    for (;;) {
        option = torusctl_next_option(argc, argv, "", options);
        if (option == 'J') {
            common->json = true;
        } else if (option == 'E') {
            common->emulator = optarg;
        } else if (option == 'L') {
            common->launcher = optarg;
        } else if (option == 'S') {
            common->sudo = true;
        } else {
            return option;
        }
    }
}

/* Nothing that a shell would interpret, or a launcher take for an option. */
static bool torusctl_host_is_plain(const char *host)
{
    const char *c = host;

    while (isalnum((unsigned char)*c) ||
           ((*c != '\0') && strchr("._@:-", *c))) {
        ++c;
    }

    return (*c == '\0') && (host[0] != '-');
}

static int torusctl_options_add_host(torusctl_options_t *common,
                                     const char *host)
{
    unsigned i;

    if (!torusctl_host_is_plain(host)) {
        return torusctl_usage_error("'%s' is not a host name", host);
    } else if (common->host_count == TORUSCTL_MAX_HOSTS) {
        return torusctl_usage_error("at most %d hosts", TORUSCTL_MAX_HOSTS);
    } else if (common->emulator != NULL) {
        return torusctl_usage_error("an emulated torus has no hosts");
    }

    for (i = 0; i < common->host_count; ++i) {
        if (!strcasecmp(common->hosts[i], host)) {
            return torusctl_usage_error("%s is listed twice", host);
        }
    }

    common->hosts[common->host_count++] = host;
    return TORUSCTL_EXIT_OK;
}

int torusctl_options_take_hosts(torusctl_options_t *common, int argc,
                                char **argv)
{
    char *host, *rest;

    for (; optind < argc; ++optind) {
        for (rest = argv[optind]; (host = strsep(&rest, ", \t\r\n")) != NULL;) {
            if ((host[0] != '\0') && torusctl_options_add_host(common, host)) {
                return TORUSCTL_EXIT_USAGE;
            }
        }
    }

    return TORUSCTL_EXIT_OK;
}

double torusctl_option_number(const char *name, double min, double max)
{
    char *end;
    double value = strtod(optarg, &end);

    if ((end == optarg) || (*end != '\0') || !(value >= min) || (value > max)) {
        exit(torusctl_usage_error("--%s %s: expected a number from %g to %g",
                                  name, optarg, min, max));
    }

    return value;
}

unsigned torusctl_option_count(const char *name, unsigned max)
{
    double value = torusctl_option_number(name, 1, max);

    if (value != (unsigned)value) {
        exit(torusctl_usage_error("--%s %s: expected a whole number", name,
                                  optarg));
    }

    return (unsigned)value;
}

const char *torusctl_host_name(const char *host)
{
    const char *at = strrchr(host, '@');

    return (at != NULL) ? (at + 1) : host;
}
