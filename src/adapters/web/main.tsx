import "./base.css";
import "./ui/ui.css";
import { render } from "preact";
import { App } from "./frame/app.tsx";

render(<App />, document.body);
