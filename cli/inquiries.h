// The commands that ask an NFS server one question.
#pragma once

#include "cli/files/remote.h"

namespace rdmarpc::cli {

struct InquiryOptions {
  std::string url{};
  RemoteOptions remote{};
  bool json = false;
  bool follows_link = false;  ///< For stat.
};

/// stat: one file's attributes.
void show_file(const InquiryOptions& options);
/// df: the room in a file system.
void show_space(const InquiryOptions& options);
/// exports: what a server offers, and to whom.
void show_exports(const InquiryOptions& options);

}  // namespace rdmarpc::cli
