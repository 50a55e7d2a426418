// Back from the sign-on provider: go where the reader was going.

import { arrive } from "./session.js";

arrive(sessionStorage.getItem("destination") ?? "/");
