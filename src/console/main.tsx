import { render } from 'preact';
import './styles/theme.css';
import './styles/shell.css';
import './styles/controls.css';
import './styles/data.css';
import './styles/table.css';
import './styles/messages.css';
import './styles/map.css';
import { App } from './app/app.tsx';

render(<App />, document.body);
