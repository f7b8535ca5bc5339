// The flags that several subcommands have.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/files/remote.h"

namespace rdmarpc::cli {

/// The reason why `text` is not a time that we take, or nothing.
std::string check_seconds(const std::string& text);
void add_timeout(CLI::App& command, double& seconds);
void add_mount_port(CLI::App& command, std::uint16_t& port);
void add_remote(CLI::App& command, RemoteOptions& options);

/// ls, cp and the other subcommands for the files of an NFS server.
void add_file_commands(CLI::App& app);

}  // namespace rdmarpc::cli
