const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const [command, ...args] = workspace.getConfiguration("hierarq").get("command");
  const documentSelector = [{ language: "hierarq" }];
  client = new LanguageClient("hierarq", { command, args }, { documentSelector });
  return client.start();
};

exports.deactivate = () => client?.stop();
