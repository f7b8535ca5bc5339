// First inputs for the targets that take whole configurations, URLs and series of NFS calls.
#pragma once

#include "tests/support/data.h"

namespace rdmarpc::test {

std::vector<Data> url_seeds();
std::vector<Data> configuration_seeds();
std::vector<Data> nfs_seeds();
std::vector<Data> compound_seeds();

}  // namespace rdmarpc::test
