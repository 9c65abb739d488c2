/** These are exported apart from the container, so that a command can look for a server without loading the service. */
export {
  FOLDER_HELD,
  folderKey,
  folderOwner,
  isFolderHeld,
  lockFolder,
} from "../../adapters/sql/libsql/folder-lock.ts";
export { makePrivateFolder } from "../../adapters/sql/private-folder.ts";
