import type { LucideIcon } from 'lucide-preact';
import type { ButtonHTMLAttributes, VNode } from 'preact';

interface ButtonProps extends Omit<ButtonHTMLAttributes<HTMLButtonElement>, 'role'> {
  readonly icon?: LucideIcon;
  readonly variant?: 'plain' | 'primary' | 'danger' | 'quiet';
}

export function Button({ icon: Icon, variant = 'plain', children, ...rest }: ButtonProps): VNode {
  return (
    <button type="button" class={`button ${variant}`} {...rest}>
      {Icon && <Icon />}
      {children}
    </button>
  );
}

/** A button that shows only its icon. The label is its accessible name and its tooltip. */
export function IconButton({ label, ...rest }: ButtonProps & { label: string }): VNode {
  return <Button variant="quiet" aria-label={label} title={label} {...rest} />;
}

interface SegmentedProps<T> {
  readonly label: string;
  readonly options: readonly T[];
  readonly value: T;
  readonly onChange: (value: T) => void;
}

export function Segmented<T extends string>({ label, options, value, onChange }: SegmentedProps<T>): VNode {
  return (
    <fieldset class="segmented" aria-label={label}>
      {options.map((option) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {option}
        </button>
      ))}
    </fieldset>
  );
}
