/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include <topology/fabric_file.h>

#include <gtest/gtest.h>

#include <set>
#include <string>

namespace {

const char sample[] = "[fabric]\n"
                      "dims = 4x3\n"
                      "ports = xp,xm,yp,ym\n"
                      "wrap = no,yes\n"
                      "\n"
                      "[node alpha]\n"
                      "at = 0,0\n"
                      "[node beta.example.org]\n"
                      "at = 1,2\n"
                      "ports = eth2,eth3,eth4,eth5\n";

std::string edited(const std::string &from, const std::string &to)
{
    std::string text = sample;

    return text.replace(text.find(from), from.size(), to);
}

struct parsed {
    explicit parsed(std::string text)
    {
        FILE *stream = fmemopen(text.data(), text.size(), "r");

        ok = torus_fabric_read(&fabric, stream, &error);
        fclose(stream);
    }

    parsed(const parsed &) = delete;

    ~parsed()
    {
        if (ok) {
            torus_fabric_cleanup(&fabric);
        }
    }

    torus_fabric_t fabric      = {};
    torus_fabric_error_t error = {};
    bool ok;
};

} // namespace

TEST(fabric_file, gives_each_node_its_place_and_ports)
{
    torus_membership_t alpha, beta;
    parsed file(sample);

    ASSERT_TRUE(file.ok) << file.error.cause;
    torus_fabric_membership(&file.fabric, 0, &alpha);
    torus_fabric_membership(&file.fabric, 9, &beta);
    EXPECT_STREQ("xp", alpha.ports[0]);
    EXPECT_STREQ("", alpha.ports[1]); /* The end of a line */
    EXPECT_STREQ("eth3", beta.ports[1]);
    EXPECT_STREQ("", beta.ports[4]);
    EXPECT_EQ(0x0ad0000au, torus_membership_plain_address(&beta, 9));
    EXPECT_EQ(0x0ad0040au, torus_membership_address(&beta, 9, 3));
}

TEST(fabric_file, finds_a_host_with_or_without_its_domain)
{
    parsed file(sample);
    parsed twins(edited("alpha", "beta.example.com"));

    EXPECT_EQ(0, torus_fabric_find(&file.fabric, "Alpha.lan"));
    EXPECT_EQ(9, torus_fabric_find(&file.fabric, "BETA"));
    EXPECT_EQ(-1, torus_fabric_find(&file.fabric, "alph"));
    EXPECT_EQ(-1, torus_fabric_find(&file.fabric, ""));
    EXPECT_EQ(-1, torus_fabric_find(&twins.fabric, "beta"));
}

TEST(fabric_file, reads_the_same_however_it_was_saved)
{
    parsed clean(sample);
    parsed typed("\xef\xbb\xbf# Rack 2\r\n"
                 "[ Node  \"Beta.example.org\" ] ; first\r\n"
                 "\tPorts: eth2 , eth3,\teth4 ,eth5  \r\n"
                 "\tAT=1, 2#spare\r\n\r\n"
                 "[FABRIC]\r\n"
                 "  wrap = 'False, YES'\r\n"
                 "  network = 10.208.0.0/21\r\n"
                 "  dims =\u00a04 X 3\r"
                 "[node alpha]\r\nports = xp,-,yp,ym\r\nat = 0,0");

    ASSERT_TRUE(typed.ok) << typed.error.cause;
    EXPECT_EQ(clean.fabric.common.file_id, typed.fabric.common.file_id);
}

TEST(fabric_file, identity_follows_the_meaning)
{
    parsed file(sample), rewired(edited("eth2", "eth9"));

    EXPECT_EQ(file.fabric.common.fabric_id, rewired.fabric.common.fabric_id);
    EXPECT_NE(file.fabric.common.file_id, rewired.fabric.common.file_id);
    for (const std::string &text :
         {edited("4x3", "3x4"), edited("no,", "yes,"), edited("1,2", "2,2"),
          edited("alpha", "gamma"),
          edited("\n\n", "\nnetwork=10.0.0.0/21\n")}) {
        parsed other(text);
        ASSERT_TRUE(other.ok) << text;
        EXPECT_NE(file.fabric.common.fabric_id, other.fabric.common.fabric_id);
    }
}

TEST(fabric_file, refuses_with_the_line_and_the_cause)
{
    const struct {
        const char *from, *to;
        unsigned line;
        const char *cause;
    } cases[] = {{"beta.example.org", "ALPHA", 8, "already on line 6"},
                 {"1,2", "0,0", 9, "both at 0,0"},
                 {"1,2", "4,2", 9, "outside the shape"},
                 {"at = 0,0\n", "", 6, "has no 'at'"},
                 {"at = 0,0", "at = 0,0\nat = 1,0", 8, "already set on line 7"},
                 {"at = 0,0", "dims = 2", 7, "unknown key 'dims'"},
                 {"wrap", "warp", 4, "unknown key 'warp'"},
                 {"wrap =", "wrap", 4, "expected 'key = value'"},
                 {"[fabric]\n", "", 1, "before any section"},
                 {"[node alpha]", "[fabric]", 6, "already on line 1"},
                 {"[node alpha]", "[alpha]", 6, "unknown section"},
                 {"[node alpha]", "[node alpha", 6, "']'"},
                 {"alpha", "al pha", 6, "not a host name"},
                 {"dims = 4x3\n", "", 1, "dims is needed"},
                 {"4x3", "4x1", 2, "at least 2"},
                 {"4x3", "4x300", 2, "IP allows 255"},
                 {"ports = xp,xm,yp,ym\n", "", 5, "has no 'ports'"},
                 {",eth5", "", 10, "needs 4 ports"},
                 {"eth5", "eth5,eth6", 10, "needs 4 ports"},
                 {"eth5", "sixteen_letters_", 10, "up to 15 characters"},
                 {"eth5", "eth2", 10, "toward both +x and -y"},
                 {"eth5", "-", 10, "needs a cable toward -y"},
                 {"\n\n", "\nnetwork = 10.1.0.0\n", 5, "written as"},
                 {"\n\n", "\nnetwork = 10.1.0.1/24\n", 5,
                  "not the first address"},
                 {"\n\n", "\nnetwork = 127.1.0.0/16\n", 5, "reserved"},
                 {"\n\n", "\nnetwork = 10.1.0.0/26\n", 5, "needs a /25"}};

    for (const auto &test : cases) {
        parsed file(edited(test.from, test.to));
        ASSERT_FALSE(file.ok) << test.cause;
        EXPECT_EQ(test.line, file.error.line) << test.cause;
        EXPECT_PRED_FORMAT2(testing::IsSubstring, test.cause, file.error.cause);
    }
}

TEST(fabric_file, addresses_are_distinct_and_in_the_network)
{
    for (const char *keys : {"dims = 2\nnetwork = 10.0.0.0/27",
                             "dims = 3x3x7\nnetwork = 192.168.2.0/23",
                             "dims = 4x8x8", "dims = 32x32x32"}) {
        parsed file(std::string("[fabric]\n") + keys);
        const torus_membership_t *plan = &file.fabric.common;
        ASSERT_TRUE(file.ok) << file.error.cause;

        std::set<uint32_t> all = {plan->network,
                                  torus_membership_vacant_address(plan)};
        unsigned nodes         = torus_shape_nodes(&plan->shape);
        for (unsigned node = 0; node < nodes; ++node) {
            all.insert(torus_membership_plain_address(plan, node));
            for (unsigned plane = 0; plane < TORUS_MAX_PORTS; ++plane) {
                all.insert(torus_membership_address(plan, node, plane));
            }
        }

        EXPECT_EQ(2 + (7 * nodes), all.size()) << keys;
        EXPECT_EQ(plan->network, *all.begin());
        EXPECT_TRUE(torus_membership_covers(plan, *all.rbegin() + 1));
    }
}
