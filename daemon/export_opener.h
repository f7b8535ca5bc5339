#pragma once

#include <rdmarpc/nfs_posix.h>

#include <future>

#include "config/config.h"

namespace rdmarpc {

/// An export's directory, or why it cannot be served now.
struct ExportDirectory {
  config::Storage storage{};
  /// Where its path must lead, or nothing if it may lead anywhere. A user who can make a symbolic
  /// link where a directory is awaited must not choose what is served.
  std::string place{};
  std::string outer{};  ///< The export whose `crossmnt` it comes from, if any.

  nfs::LocalDirectory local{};
  std::string salt{};
  std::string why_absent{};  ///< If it has no files.
  bool is_refused = false;   ///< It is there, but no fit export.
  bool is_silent = false;    ///< Its file system has not answered.
};

/// Opens directories without waiting for long on any one. For one thread at a time.
class ExportOpener {
 public:
  ExportOpener(nfs::LocalStorage storage, std::string state_directory)
      : storage_(std::move(storage)), state_directory_(std::move(state_directory)) {}

  /// Fills in `wanted`, which comes with its first three members. `served` is what the path has
  /// now; that stays open, with all that it has learnt of its files, unless it has been replaced.
  ExportDirectory open(const std::string& path, ExportDirectory wanted,
                       const ExportDirectory& served, std::chrono::seconds patience);

 private:
  nfs::LocalStorage storage_;
  std::string state_directory_;
  /// One thread is stuck on each. Its result is thrown away, since it may be out of date.
  std::map<std::string, std::future<ExportDirectory>> unanswered_;
};

}  // namespace rdmarpc
